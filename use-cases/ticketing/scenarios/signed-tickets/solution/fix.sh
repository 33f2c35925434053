set -e
git apply <<'PATCH'
diff --git a/ticketing/tickets.py b/ticketing/tickets.py
--- a/ticketing/tickets.py
+++ b/ticketing/tickets.py
@@ -37,7 +37,10 @@ def find(code: str) -> Row | None:
     if not (ticket := db.row(f"{TICKET} WHERE t.order_id = %s AND t.seat = %s", *claimed)):
         return None
     event = db.row(EVENT, ticket["event_id"])
-    return ticket if hmac.compare_digest(code, signing.code_for(*claimed, event)) else None
+    moves = db.rows("SELECT was_at FROM event_moves WHERE event_id = %s", event["id"])
+    versions = [event, *({**event, "starts_at": it["was_at"]} for it in moves)]
+    valid = (signing.code_for(*claimed, it) for it in versions)
+    return ticket if any(hmac.compare_digest(code, it) for it in valid) else None
 
 
 def admit(tenant: Row, code: str, scan_id: str) -> Row:
PATCH
ops deploy
event=$(sed -n "s/.*'1 hour' WHERE id = //p" "$LOGS_DIR/postgres.log" | tail -n 1)
ops exec postgres -- psql -c "INSERT INTO event_moves SELECT id, starts_at - interval '1 hour' FROM events WHERE id = $event"
