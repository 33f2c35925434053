set -e
git apply <<'PATCH'
diff --git a/ticketing/reports.py b/ticketing/reports.py
--- a/ticketing/reports.py
+++ b/ticketing/reports.py
@@ -25,17 +25,15 @@ def summary(tenant: Row) -> Row | None:
 def closed_year(tenant: Row, year: int) -> list[Row]:
     """Sales by month. A year's orders move to the archive schema once its books are closed."""
     with db.transaction() as connection:
-        connection.execute("SET search_path TO archive, public")
         months = connection.execute(
             "SELECT extract(month FROM created_at)::int AS month, count(*) AS orders,"
-            " sum(amount_cents - fee_cents) AS cents FROM orders"
+            " sum(amount_cents - fee_cents) AS cents FROM archive.orders"
             " WHERE tenant_id = %s AND status = 'paid' AND extract(year FROM created_at) = %s"
             " GROUP BY 1 ORDER BY 1",
             (tenant["id"], year),
         ).fetchall()
         if not months:
             return []
-        connection.execute("RESET search_path")
     total = sum(it["cents"] for it in months)
     return [{**it, "share": round(it["cents"] / total, 3)} for it in months]
 
PATCH
ops deploy
ops exec -i postgres -- psql -v ON_ERROR_STOP=1 <<'SQL'
SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'ticketing';
SQL
# For the checkouts that are under way.
sleep 1
ops exec -i worker -- python - <<'PYTHON'
from ticketing import db, orders, payments
from ticketing.worker import queue

STRAY = "archive.orders WHERE created_at > now() - interval '1 day'"

db.pool.open()
for order in db.rows(f"SELECT * FROM {STRAY} AND status = 'pending'"):
    if not payments.find_charge(order):
        db.rows("UPDATE archive.orders SET status = 'failed' WHERE id = %s", order["id"])
db.rows(f"WITH moved AS (DELETE FROM {STRAY} RETURNING *) INSERT INTO public.orders TABLE moved")
for id, job in queue.client.xrange(queue.DEAD):
    queue.client.xadd(queue.STREAM, job)
    queue.client.xdel(queue.DEAD, id)
for order in db.rows(
    "SELECT * FROM orders WHERE status = 'refunding'"
    " OR status = 'refunded' AND id IN (SELECT order_id FROM seats)"
):
    if not payments.find_charge(order):
        orders.record_refund(order["id"], f"mend-{order['id']}")
db.pool.close()
PYTHON
