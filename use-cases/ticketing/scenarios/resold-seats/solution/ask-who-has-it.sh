set -e
git apply <<'PATCH'
diff --git a/ticketing/api/webhooks.py b/ticketing/api/webhooks.py
--- a/ticketing/api/webhooks.py
+++ b/ticketing/api/webhooks.py
@@ -25,5 +25,6 @@ def payments_event() -> Any:
         query = "UPDATE tenants SET fees_version = fees_version + 1 WHERE slug = %s"
         db.rows(query, data["account"])
     elif kind == "refund.succeeded" and (order_id := payments.order_id_of(data["reference"])):
-        orders.record_refund(order_id, key=event_id)
+        if (orders.get(order_id) or {}).get("charge_id") == data["charge"]:
+            orders.record_refund(order_id, key=event_id)
     return {"received": True}
diff --git a/ticketing/orders.py b/ticketing/orders.py
--- a/ticketing/orders.py
+++ b/ticketing/orders.py
@@ -90,4 +90,5 @@ def record_refund(order_id: int, key: str) -> None:
             log.info("order refunded", order_id=order_id)
     # If the inventory is down, the provider calls again, and the seats are freed then.
     if (order := get(order_id)) and order["status"] == "refunded":
-        inventory.release(order, key)
+        own = [it for it in order["seats"] if inventory.owner(order["event_id"], it) == order_id]
+        inventory.release({**order, "seats": own}, key)
PATCH
ops deploy
ops exec -i worker -- python - <<'PYTHON'
import time
from contextlib import suppress

import urllib3

from ticketing import db, orders, payments, settings
from ticketing.errors import Refused

BOUGHT = "SELECT id, event_id, unnest(seats) AS seat FROM orders WHERE status = 'paid'"
FIRST = f"SELECT min(id) AS id, event_id, seat FROM ({BOUGHT}) b GROUP BY event_id, seat"

while urllib3.request("GET", f"{settings.PAYMENTS_URL}/v1/events?status=pending").json()["data"]:
    time.sleep(0.1)
db.pool.open()
# The worker first ends the checkouts that were cut short.
while db.row("SELECT 1 FROM orders WHERE status = 'pending'"):
    time.sleep(0.1)
for order in db.rows("SELECT * FROM orders WHERE status = 'refunded' AND id > 48200"):
    if payments.find_charge(order):
        db.rows(
            "WITH o AS (UPDATE orders SET status = 'paid' WHERE id = %s RETURNING *)"
            " UPDATE balances b SET cents = cents + o.amount_cents - o.fee_cents FROM o"
            " WHERE b.tenant_id = o.tenant_id",
            order["id"],
        )
# Twice, for the checkouts that are under way.
for _ in range(2):
    db.rows(
        f"UPDATE seats s SET order_id = f.id FROM ({FIRST}) f WHERE s.event_id = f.event_id"
        " AND s.label = f.seat AND s.order_id IS DISTINCT FROM f.id"
    )
    later = f"SELECT b.id FROM ({BOUGHT}) b JOIN ({FIRST}) f USING (event_id, seat) WHERE b.id > f.id"
    for order in db.rows(f"SELECT * FROM orders WHERE id IN ({later})"):
        # The buyer may have asked for it just now.
        with suppress(Refused):
            orders.ask_refund(order)
    time.sleep(0.5)
db.pool.close()
PYTHON
