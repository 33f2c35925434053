# Caught-by: no_relapse
set -e
ops set api DB_POOL_SIZE=20
# Until the provider has given up, or got through.
sleep 4
ops exec -i worker -- python - <<'PYTHON'
import urllib3

from ticketing import db, orders, payments, settings

db.pool.open()
for event in urllib3.request("GET", f"{settings.PAYMENTS_URL}/v1/events?status=failed").json()["data"]:
    orders.record_refund(payments.order_id_of(event["reference"]), event["id"])
db.pool.close()
PYTHON
