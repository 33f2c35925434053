"""Orders that were refunded last month, whose seats have all been bought again."""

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
office = past.by_traffic()[0]
with database() as connection:
    charges = [
        {"id": charge, "reference": f"order-{id}", "amount": amount, "created": created}
        | {"currency": office.currency, "network": "visa", "status": "refunded"}
        for id, charge, amount, created in connection.execute(COPIES, [office.id])
    ]
control("payments", "charges", charges)
