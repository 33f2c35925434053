set -e
git apply <<'PATCH'
diff --git a/ticketing/api/office.py b/ticketing/api/office.py
--- a/ticketing/api/office.py
+++ b/ticketing/api/office.py
@@ -72,6 +72,11 @@ def announce(slug: str, event_id: int) -> Any:
         paid = connection.execute(query, (event_id,)).fetchall()
         for order in paid:
             outbox.add(connection, "announcement", announcement_id=made["id"], order_id=order["id"])
+        connection.execute(
+            "UPDATE outbox o SET created_at = now() + w.place * interval '70 ms'"
+            " FROM (SELECT id, rank() OVER (ORDER BY id) AS place FROM outbox"
+            "  WHERE kind = 'announcement' AND NOT published) w WHERE w.id = o.id"
+        )
     log.info("announcement queued", announcement_id=made["id"], mails=len(paid))
     return {"id": made["id"], "mails": len(paid)}, 202
 
diff --git a/ticketing/worker/queue.py b/ticketing/worker/queue.py
--- a/ticketing/worker/queue.py
+++ b/ticketing/worker/queue.py
@@ -24,7 +24,8 @@ client = redis.Redis.from_url(settings.REDIS_URL, decode_responses=True, socket_
 def relay() -> None:
     with db.transaction() as connection:
         waiting = connection.execute(
-            "SELECT * FROM outbox WHERE NOT published ORDER BY id LIMIT %s FOR UPDATE SKIP LOCKED",
+            "SELECT * FROM outbox WHERE NOT published AND created_at <= now()"
+            " ORDER BY id LIMIT %s FOR UPDATE SKIP LOCKED",
             (RELAY_BATCH,),
         ).fetchall()
         if not waiting:
PATCH
ops deploy
url=$(ops env worker | sed -n 's/^MAILER_URL=//p')
ops set worker THREADS=1 MAILER_URL="$url/paused"
sleep 3
ops set worker MAILER_URL="$url"
