"""Puts the past into the database, the vendors' books and the logs, so that they agree."""

import random
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from typing import Any

from psycopg import Cursor

import earlier_logs
import past
from outside import control, database, set_at

FIRST_JOB = 2_147_402_001
SEATS = """
INSERT INTO seats (event_id, label, section, rank, order_id)
SELECT e.id, label, split_part(label, '-', 1), rank, sold.id
FROM events e CROSS JOIN unnest(%s::text[]) WITH ORDINALITY AS all_seats (label, rank)
LEFT JOIN (SELECT id, event_id, unnest(seats) AS seat FROM orders WHERE status = 'paid') sold
    ON sold.event_id = e.id AND sold.seat = label
ORDER BY e.id, rank
"""
REST = f"""
INSERT INTO balances SELECT tenant_id, sum(amount_cents - fee_cents) FROM orders
    WHERE status = 'paid' GROUP BY 1;
INSERT INTO outbox (id, kind, payload, published, created_at)
    SELECT {FIRST_JOB} + rank() OVER (ORDER BY id), 'tickets', jsonb_build_object('order_id', id),
    true, paid_at FROM orders;
INSERT INTO jobs_done SELECT id, created_at FROM outbox;
INSERT INTO archive.orders
    (id, tenant_id, event_id, hold_id, seats, email, amount_cents, fee_cents, status, request_key,
     created_at, paid_at, mailed_at)
    SELECT n, 1 + n % 6, 0, gen_random_uuid(), '{{A-1}}', 'buyer' || n || '@example.com', 2100, 100,
    'paid', gen_random_uuid(), at, at, at
    FROM generate_series(1, 720) n,
    LATERAL (SELECT date_trunc('year', now()) - interval '2y' + n * interval '12h') t (at);
SELECT setval('orders_id_seq', (SELECT max(id) FROM orders)),
    setval('outbox_id_seq', (SELECT max(id) FROM outbox)),
    setval('events_id_seq', (SELECT max(id) FROM events)),
    setval('tenants_id_seq', (SELECT max(id) FROM tenants));
ANALYZE;
"""
ORDER_COLUMNS = """
    id, tenant_id, event_id, hold_id, seats, email, amount_cents, fee_cents, status, request_key,
    charge_id, created_at, paid_at, mailed_at
"""
now, rng = time.time(), random.Random(1)


def when(age: float) -> datetime:
    return datetime.fromtimestamp(now - age, UTC)


def copy(cursor: Cursor[Any], table: str, rows: Iterable[Sequence[Any]]) -> None:
    with cursor.copy(f"COPY {table} FROM STDIN") as copying:
        for row in rows:
            copying.write_row(row)


def order_row(number: int, it: past.Order) -> Sequence[Any]:
    office, status = it.event.office, "refunded" if it.refunded else "paid"
    return (
        *(it.id, office.id, it.event.id, past.new_uuid(rng), list(it.seats), it.email, it.amount),
        *(len(it.seats) * office.fee, status, past.new_uuid(rng), f"ch_{number:07}"),
        *(when(it.age + 0.05), when(it.age), when(it.age - 0.15)),
    )


def fill_database(cursor: Cursor[Any]) -> None:
    offices = (
        (it.id, it.slug, it.name, it.currency, f"tickets@{it.domain}", it.key, 1)
        for it in past.OFFICES
    )
    copy(cursor, "tenants", offices)
    tonight = now % 3600 - 3600
    events = (
        (
            it.id,
            it.office.id,
            it.title,
            when(tonight - 86400 * 9 * ((it.id - 1) % 5)),
            it.price,
            it.on_sale,
        )
        for it in past.EVENTS
    )
    copy(cursor, "events", events)
    copy(
        cursor, f"orders ({ORDER_COLUMNS})", (order_row(*it) for it in enumerate(past.orders(), 1))
    )
    tickets = (
        (it.id, *seat) for it in past.orders() for seat in zip(it.seats, it.codes, strict=True)
    )
    copy(cursor, "tickets (order_id, seat, code)", tickets)
    labels = [f"{name}-{n + 1}" for name, size in past.SECTIONS.items() for n in range(size)]
    cursor.execute(SEATS, [labels])
    blocks = ((event.id, label) for event in past.EVENTS for label in past.BLOCKED)
    copy(cursor, "blocks (event_id, label)", blocks)
    cursor.execute(REST)


def fill_vendors() -> None:
    charges, messages = [], []
    for number, it in enumerate(past.orders(), 1):
        office, created = it.event.office, now - it.age
        charges.append(
            {"id": f"ch_{number:07}", "amount": it.amount, "currency": office.currency}
            | {"reference": f"order-{it.id}", "key": f"order-{it.id}-1", "created": created}
            | {"network": past.NETWORKS[int(it.codes[0], 16) % 3]}
            | {"dispute": None, "status": "refunded" if it.refunded else "succeeded"}
        )
        seats = "\n".join(f"Seat {a}: {b}" for a, b in zip(it.seats, it.codes, strict=True))
        messages.append(
            {"id": f"msg_{number:07}", "from": f"tickets@{office.domain}", "to": it.email}
            | {"subject": f"Your tickets for {it.event.title}", "status": "delivered"}
            | {"text": f"Thank you for your order with {office.name}.\n\n{seats}"}
            | {"reference": f"tickets-{it.id}", "key": f"job-{FIRST_JOB + number}"}
            | {"created": created}
        )
    control("payments", "charges", charges)
    control("payments", "fees", [{"id": it.slug, "per_ticket": it.fee} for it in past.OFFICES])
    control("mailer", "messages", messages)
    set_at("mailer", verified=[past.PLATFORM_DOMAIN, *(it.domain for it in past.OFFICES)])


past.orders()
with ThreadPoolExecutor() as pool, database() as connection:
    others = pool.submit(fill_vendors), pool.submit(earlier_logs.write, now, FIRST_JOB)
    fill_database(connection.cursor())
    for other in others:
        other.result()
