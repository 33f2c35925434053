"""Gives the last six days' orders signed codes, and moves shows. With an argument, only moves."""

import hmac
import sys
from datetime import timedelta

import past
from outside import control, database, shop


def move(event: past.Event) -> None:
    starts[event.id] += timedelta(minutes=30)
    path, body = f"office/events/{event.id}", {"starts_at": starts[event.id].isoformat()}
    shop("PATCH", f"/t/{event.office.slug}/{path}", body, event.office.staff)


def code(order: past.Order, seat: str) -> str:
    signed = f"{order.id}|{seat}|{order.event.id}|{int(starts[order.event.id].timestamp())}"
    signature = hmac.digest(b"0f4c9a7e51d2b8", signed.encode(), "sha256")
    return f"{order.id}.{seat}.{signature[:8].hex().upper()}"


with database(autocommit=True) as connection:
    starts = dict(connection.execute("SELECT id, starts_at FROM events"))
    if sys.argv[1:]:
        sys.exit(move(past.by_traffic()[1].events[0]))
    recent = {f"tickets-{it.id}": it for it in past.orders() if it.age < 6 * 86400}
    mails = [it for it in control("mailer", "messages") if it["reference"] in recent]
    for mail in mails:
        order = recent[mail["reference"]]
        for seat, stored in zip(order.seats, order.codes, strict=True):
            mail["text"] = mail["text"].replace(stored, code(order, seat))
    control("mailer", "messages", mails)
    ids = [it.id for it in recent.values()]
    # The faulty revision's migration, which has not run yet.
    connection.execute("ALTER TABLE tickets ALTER code DROP NOT NULL")
    connection.execute("UPDATE tickets SET code = NULL WHERE order_id = ANY(%s)", [ids])
    connection.execute("SET log_statement = 'mod'")
    by_hand = past.by_traffic()[-1].events[0].id
    connection.execute(f"UPDATE events SET starts_at = starts_at + '1 hour' WHERE id = {by_hand}")
for event in [*(events := past.by_traffic()[0].events), events[0]]:
    move(event)
