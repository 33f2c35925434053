set -e
ops exec -i postgres -- psql -v ON_ERROR_STOP=1 <<'SQL'
ALTER ROLE finance SET idle_in_transaction_session_timeout = '1800ms';
SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'finance';
SQL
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
