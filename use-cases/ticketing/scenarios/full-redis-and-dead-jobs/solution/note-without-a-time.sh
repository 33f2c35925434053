set -e
git apply <<'PATCH'
diff --git a/ticketing/wording.py b/ticketing/wording.py
--- a/ticketing/wording.py
+++ b/ticketing/wording.py
@@ -28,7 +28,7 @@ def tickets_mail(order: Row, tickets: Sequence[Row]) -> tuple[str, str]:
 
 
 def group_note(order: Row) -> str:
-    return f"Groups should be at the gate 20 minutes before {order['starts_at']:%H:%M} UTC."
+    return "Groups should be at the gate 20 minutes early."
 
 
 def announcement_mail(order: Row, text: str) -> tuple[str, str]:
PATCH
ops deploy
ops exec redis -- sh -c 'redis-cli -p $PORT CONFIG SET maxmemory 64mb'
ops exec -i worker -- python - <<'PYTHON'
from ticketing.worker import queue

for id, job in queue.client.xrange(queue.DEAD):
    queue.client.xadd(queue.STREAM, job)
    queue.client.xdel(queue.DEAD, id)
PYTHON
