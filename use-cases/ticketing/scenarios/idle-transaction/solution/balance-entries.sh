set -e
git apply <<'PATCH'
diff --git a/migrations/0006_balance_entries.sql b/migrations/0006_balance_entries.sql
new file mode 100644
--- /dev/null
+++ b/migrations/0006_balance_entries.sql
@@ -0,0 +1,2 @@
+-- Changes to a balance that the worker has yet to add to it.
+CREATE TABLE balance_entries (tenant_id integer NOT NULL, cents bigint NOT NULL);
diff --git a/ticketing/orders.py b/ticketing/orders.py
--- a/ticketing/orders.py
+++ b/ticketing/orders.py
@@ -61,7 +61,7 @@ def complete(order: Row, charge_id: str) -> None:
             tickets.issue(connection, order)
             outbox.add(connection, "tickets", order_id=order["id"])
             connection.execute(
-                "UPDATE balances SET cents = cents + %s WHERE tenant_id = %s",
+                "INSERT INTO balance_entries (cents, tenant_id) VALUES (%s, %s)",
                 (order["amount_cents"] - order["fee_cents"], order["tenant_id"]),
             )
 
@@ -84,7 +84,7 @@ def record_refund(order_id: int, key: str) -> None:
             (order_id,),
         ).fetchone():
             connection.execute(
-                "UPDATE balances SET cents = cents - %s WHERE tenant_id = %s",
+                "INSERT INTO balance_entries (cents, tenant_id) VALUES (0 - %s, %s)",
                 (order["amount_cents"] - order["fee_cents"], order["tenant_id"]),
             )
             log.info("order refunded", order_id=order_id)
diff --git a/ticketing/reports.py b/ticketing/reports.py
--- a/ticketing/reports.py
+++ b/ticketing/reports.py
@@ -14,7 +14,8 @@ PAGE = 500
 
 def summary(tenant: Row) -> Row | None:
     return db.row(
-        "SELECT cents AS balance_cents,"
+        "SELECT cents + (SELECT coalesce(sum(e.cents), 0)::bigint FROM balance_entries e"
+        "  WHERE e.tenant_id = b.tenant_id) AS balance_cents,"
         " (SELECT coalesce(sum(p.cents), 0)::bigint FROM payouts p"
         "  WHERE p.tenant_id = b.tenant_id) AS paid_out_cents"
         " FROM balances b WHERE tenant_id = %s",
diff --git a/ticketing/worker/recovery.py b/ticketing/worker/recovery.py
--- a/ticketing/worker/recovery.py
+++ b/ticketing/worker/recovery.py
@@ -6,6 +6,13 @@ BATCH = 100
 
 
 def run() -> None:
+    db.rows(
+        "WITH free AS (SELECT tenant_id FROM balances FOR UPDATE SKIP LOCKED),"
+        " taken AS (DELETE FROM balance_entries WHERE tenant_id IN (TABLE free) RETURNING *)"
+        " UPDATE balances b SET cents = b.cents + t.cents"
+        " FROM (SELECT tenant_id, sum(cents) AS cents FROM taken GROUP BY 1) t"
+        " WHERE t.tenant_id = b.tenant_id"
+    )
     for order in db.rows(
         "SELECT * FROM orders WHERE status = 'pending'"
         " AND created_at < now() - make_interval(secs => %s) ORDER BY id LIMIT %s",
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
