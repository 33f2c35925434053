set -e
git apply <<'PATCH'
diff --git a/inventory/seats.js b/inventory/seats.js
--- a/inventory/seats.js
+++ b/inventory/seats.js
@@ -88,8 +88,8 @@ async function release(event, body) {
   await db.rows(
     `WITH first AS (INSERT INTO releases (key) VALUES ($3) ON CONFLICT DO NOTHING RETURNING key)
      UPDATE seats SET order_id = NULL, hold_id = NULL FROM first
-     WHERE event_id = $1 AND label = ANY($2) AND order_id IS NOT NULL`,
-    ...[event, body.seats, body.key],
+     WHERE event_id = $1 AND label = ANY($2) AND order_id = $4`,
+    ...[event, body.seats, body.key, body.order_id],
   );
   return {};
 }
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
diff --git a/ticketing/inventory.py b/ticketing/inventory.py
--- a/ticketing/inventory.py
+++ b/ticketing/inventory.py
@@ -50,4 +50,5 @@ def sell(order: Row) -> None:
 
 def release(order: Row, key: str) -> None:
     """A call with a key that was used before does nothing."""
-    _ask("POST", f"/events/{order['event_id']}/releases", {"seats": order["seats"], "key": key})
+    body = {"seats": order["seats"], "order_id": order["id"], "key": key}
+    _ask("POST", f"/events/{order['event_id']}/releases", body)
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
