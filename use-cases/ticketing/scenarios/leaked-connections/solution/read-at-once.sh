set -e
git apply <<'PATCH'
diff --git a/ticketing/api/office.py b/ticketing/api/office.py
--- a/ticketing/api/office.py
+++ b/ticketing/api/office.py
@@ -24,7 +24,7 @@ def year(slug: str, year: int) -> Any:
 
 @routes.get("/orders.csv")
 def export(slug: str) -> Response:
-    return Response(reports.orders_csv(inputs.staffed_tenant(slug)), mimetype="text/csv")
+    return Response("".join(reports.orders_csv(inputs.staffed_tenant(slug))), mimetype="text/csv")
 
 
 @routes.get("/events/<int:event_id>/seats")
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
