set -e
git apply <<'PATCH'
diff --git a/ticketing/api/webhooks.py b/ticketing/api/webhooks.py
--- a/ticketing/api/webhooks.py
+++ b/ticketing/api/webhooks.py
@@ -25,5 +25,6 @@ def payments_event() -> Any:
         query = "UPDATE tenants SET fees_version = fees_version + 1 WHERE slug = %s"
         db.rows(query, data["account"])
     elif kind == "refund.succeeded" and (order_id := payments.order_id_of(data["reference"])):
-        orders.record_refund(order_id, key=event_id)
+        if data["charge"] == (orders.get(order_id) or {}).get("charge_id"):
+            orders.record_refund(order_id, key=event_id)
     return {"received": True}
diff --git a/ticketing/payments.py b/ticketing/payments.py
--- a/ticketing/payments.py
+++ b/ticketing/payments.py
@@ -31,6 +31,8 @@ def charge(order: Row, currency: str, card: str) -> str:
         if reply.status != 502:
             break
         log.warning("payment gateway error", order_id=order["id"], attempt=attempt)
+        if made := find_charge(order):
+            return made
     if reply.status == 402:
         raise Refused(402, "card_declined")
     return _provider.result(reply)["id"]
PATCH
ops deploy
ops exec -i worker -- python - <<'PYTHON'
import time

import urllib3

from ticketing import db, orders, payments, settings


def listed(query):
    url, page = f"{settings.PAYMENTS_URL}/v1/charges?since={time.time() - 3600}&{query}", None
    while not page or page["has_more"]:
        page = urllib3.request("GET", f"{url}&after={page['data'][-1]['id'] if page else ''}").json()
        yield from page["data"]


db.pool.open()
# The worker first ends the checkouts that were cut short.
while db.row("SELECT 1 FROM orders WHERE status = 'pending'"):
    time.sleep(0.1)
for charge in list(listed("status=succeeded")):
    order = orders.get(payments.order_id_of(charge["reference"]))
    if order["charge_id"] not in (None, charge["id"]) and not charge["dispute"]:
        payments.refund(charge["id"])
db.pool.close()
PYTHON
