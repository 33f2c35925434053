"""The first charges that the provider refused go through after all, once the shop has given up."""

import time

from outside import control, database

FAILED = """
SELECT o.id, amount_cents, currency FROM orders o JOIN tenants t ON t.id = tenant_id
WHERE status = 'failed' ORDER BY o.id LIMIT 3
"""
with database(autocommit=True) as connection:
    while len(failed := connection.execute(FAILED).fetchall()) < 3:
        time.sleep(0.2)
(network,) = (it["value"] for it in control("payments", "settings") if it["id"] == "outage")
last = control("payments", "charges")[-1]["id"]
charges = [
    {"id": f"{last}{letter}", "amount": amount, "currency": currency, "reference": f"order-{id}"}
    | {"created": time.time(), "network": network, "key": f"order-{id}-1"}
    | {"dispute": None, "status": "succeeded"}
    for letter, (id, amount, currency) in zip("abc", failed, strict=True)
]
control("payments", "charges", charges)
