set -e
git apply <<'PATCH'
diff --git a/ticketing/reports.py b/ticketing/reports.py
--- a/ticketing/reports.py
+++ b/ticketing/reports.py
@@ -41,11 +41,11 @@ def closed_year(tenant: Row, year: int) -> list[Row]:
 
 
 def orders_csv(tenant: Row) -> Iterator[str]:
-    """A page at a time. The connection is taken first, so that a busy pool is still a 503."""
-    connection = db.pool.getconn()
+    """A page at a time. The connection is held only while the pages are read."""
     query = f"SELECT {', '.join(COLUMNS)} FROM orders WHERE tenant_id = %s AND id > %s ORDER BY id"
 
     def pages() -> Iterator[str]:
+        connection = db.pool.getconn()
         try:
             yield as_csv([COLUMNS])
             last = 0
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
