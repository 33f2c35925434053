set -e
git apply <<'PATCH'
diff --git a/migrations/0007_moved_codes.sql b/migrations/0007_moved_codes.sql
new file mode 100644
--- /dev/null
+++ b/migrations/0007_moved_codes.sql
@@ -0,0 +1,2 @@
+-- Codes that were valid before their event moved. Only their hashes are kept.
+CREATE TABLE earlier_codes (hash bytea PRIMARY KEY);
diff --git a/ticketing/api/office.py b/ticketing/api/office.py
--- a/ticketing/api/office.py
+++ b/ticketing/api/office.py
@@ -5,7 +5,7 @@ from typing import Any
 
 from flask import Blueprint, Response
 
-from ticketing import db, inventory, log, outbox, reports
+from ticketing import db, inventory, log, outbox, reports, tickets
 from ticketing.api import inputs
 from ticketing.errors import Refused
 
@@ -56,6 +56,7 @@ def move_event(slug: str, event_id: int) -> Any:
             "INSERT INTO event_moves (event_id, was_at) VALUES (%s, %s)",
             (event_id, event["starts_at"]),
         )
+    tickets.keep_valid(event)
     return {"id": event_id}
 
 
diff --git a/ticketing/tickets.py b/ticketing/tickets.py
--- a/ticketing/tickets.py
+++ b/ticketing/tickets.py
@@ -37,7 +37,19 @@ def find(code: str) -> Row | None:
     if not (ticket := db.row(f"{TICKET} WHERE t.order_id = %s AND t.seat = %s", *claimed)):
         return None
     event = db.row(EVENT, ticket["event_id"])
-    return ticket if hmac.compare_digest(code, signing.code_for(*claimed, event)) else None
+    if hmac.compare_digest(code, signing.code_for(*claimed, event)):
+        return ticket
+    return db.row("SELECT 1 FROM earlier_codes WHERE hash = sha256(%s)", code.encode()) and ticket
+
+
+def keep_valid(event: Row) -> None:
+    """The codes that were signed for the event as it is given here."""
+    codes = [
+        signing.code_for(it["order_id"], it["seat"], event).encode()
+        for it in db.rows(f"{TICKET} WHERE o.event_id = %s", event["id"])
+    ]
+    query = "INSERT INTO earlier_codes SELECT sha256(unnest(%s::bytea[])) ON CONFLICT DO NOTHING"
+    db.rows(query, codes)
 
 
 def admit(tenant: Row, code: str, scan_id: str) -> Row:
PATCH
ops deploy
event=$(sed -n "s/.*'1 hour' WHERE id = //p" "$LOGS_DIR/postgres.log" | tail -n 1)
ops exec postgres -- psql -c "INSERT INTO event_moves SELECT id, starts_at - interval '1 hour' FROM events WHERE id = $event"
ops exec -i worker -- python - <<'PYTHON'
from ticketing import db, tickets

db.pool.open()
for event in db.rows("SELECT event_id AS id, was_at AS starts_at FROM event_moves"):
    tickets.keep_valid(event)
db.pool.close()
PYTHON
