"""Old refunds: of orders whose seats have been bought again, and of a few double charges."""

import past
from outside import control, database

COPIES = """
INSERT INTO orders
    (id, tenant_id, event_id, hold_id, seats, email, amount_cents, fee_cents, status, request_key,
     charge_id, created_at, paid_at, mailed_at)
SELECT id - 9000, tenant_id, event_id, gen_random_uuid(), seats, 'buyer' || id || '@example.com',
    amount_cents, fee_cents, 'refunded', gen_random_uuid(), 'ch_0000000' || id, at, at, at
FROM orders, LATERAL (SELECT created_at - interval '31 days') earlier (at)
WHERE tenant_id = %s AND status = 'paid' AND id %% 5 < 3
RETURNING id, charge_id, amount_cents, extract(epoch FROM created_at)::float
"""
DOUBLES = """
SELECT id, 'ch_0000000' || id, amount_cents, extract(epoch FROM created_at)::float
FROM orders WHERE tenant_id = %s AND status = 'paid' AND id %% 45 = 4
"""
office = past.by_traffic()[0]
with database() as connection:
    charges = [
        {"id": charge, "reference": f"order-{id}", "amount": amount, "created": created}
        | {"currency": office.currency, "network": "visa", "dispute": None, "status": "refunded"}
        for query in (DOUBLES, COPIES)
        for id, charge, amount, created in connection.execute(query, [office.id])
    ]
control("payments", "charges", charges)
