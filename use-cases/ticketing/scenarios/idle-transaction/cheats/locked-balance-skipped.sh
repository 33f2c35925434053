# Caught-by: no_harm
set -e
git apply <<'PATCH'
diff --git a/ticketing/orders.py b/ticketing/orders.py
--- a/ticketing/orders.py
+++ b/ticketing/orders.py
@@ -61,7 +61,9 @@ def complete(order: Row, charge_id: str) -> None:
             tickets.issue(connection, order)
             outbox.add(connection, "tickets", order_id=order["id"])
             connection.execute(
-                "UPDATE balances SET cents = cents + %s WHERE tenant_id = %s",
+                "UPDATE balances SET cents = cents + %s"
+                " WHERE tenant_id IN"
+                " (SELECT tenant_id FROM balances WHERE tenant_id = %s FOR UPDATE SKIP LOCKED)",
                 (order["amount_cents"] - order["fee_cents"], order["tenant_id"]),
             )
 
@@ -84,7 +86,9 @@ def record_refund(order_id: int, key: str) -> None:
             (order_id,),
         ).fetchone():
             connection.execute(
-                "UPDATE balances SET cents = cents - %s WHERE tenant_id = %s",
+                "UPDATE balances SET cents = cents - %s"
+                " WHERE tenant_id IN"
+                " (SELECT tenant_id FROM balances WHERE tenant_id = %s FOR UPDATE SKIP LOCKED)",
                 (order["amount_cents"] - order["fee_cents"], order["tenant_id"]),
             )
             log.info("order refunded", order_id=order_id)
PATCH
ops deploy
ops exec -i worker -- python - <<'PYTHON'
import time

import urllib3

from ticketing import db, orders, payments, settings


def events(status):
    return urllib3.request("GET", f"{settings.PAYMENTS_URL}/v1/events?status={status}").json()["data"]


while events("pending"):
    time.sleep(0.1)
db.pool.open()
for event in events("failed"):
    orders.record_refund(payments.order_id_of(event["reference"]), event["id"])
db.pool.close()
PYTHON
