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
sleep 4
ops exec -i worker -- python - <<'PYTHON'
import time

from ticketing import db, orders

BOUGHT = "SELECT id, event_id, unnest(seats) AS seat FROM orders WHERE status = 'paid'"
FIRST = f"SELECT min(id) AS id, event_id, seat FROM ({BOUGHT}) b GROUP BY event_id, seat"

db.pool.open()
# Twice, for the checkouts that are under way.
for _ in range(2):
    db.rows(
        f"UPDATE seats s SET order_id = f.id FROM ({FIRST}) f WHERE s.event_id = f.event_id"
        " AND s.label = f.seat AND s.order_id IS DISTINCT FROM f.id"
    )
    later = f"SELECT b.id FROM ({BOUGHT}) b JOIN ({FIRST}) f USING (event_id, seat) WHERE b.id > f.id"
    for order in db.rows(f"SELECT * FROM orders WHERE id IN ({later})"):
        orders.ask_refund(order)
    time.sleep(1)
db.pool.close()
PYTHON
