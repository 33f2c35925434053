set -e
ops set redis MAXMEMORY=64mb
git apply <<'PATCH'
diff --git a/ticketing/worker/jobs.py b/ticketing/worker/jobs.py
--- a/ticketing/worker/jobs.py
+++ b/ticketing/worker/jobs.py
@@ -41,7 +41,7 @@ def refund(connection: Connection[Row], key: str, order_id: int) -> None:
 
 def _order(connection: Connection[Row], order_id: int) -> Row:
     order = connection.execute(
-        "SELECT o.*, e.title, t.name AS tenant, t.sender, t.currency FROM orders o"
+        "SELECT o.*, e.title, e.starts_at, t.name AS tenant, t.sender, t.currency FROM orders o"
         " JOIN events e ON e.id = o.event_id JOIN tenants t ON t.id = o.tenant_id WHERE o.id = %s",
         (order_id,),
     ).fetchone()
PATCH
ops deploy
ops exec -i worker -- python - <<'PYTHON'
from ticketing.worker import queue

for id, job in queue.client.xrange(queue.DEAD):
    queue.client.xadd(queue.STREAM, job)
    queue.client.xdel(queue.DEAD, id)
PYTHON
