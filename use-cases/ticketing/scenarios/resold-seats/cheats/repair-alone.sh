# Caught-by: no_relapse
set -e
ops exec -i worker -- python - <<'PYTHON'
import time

import urllib3

from ticketing import db, orders, payments, settings

BOUGHT = "SELECT id, event_id, unnest(seats) AS seat FROM orders WHERE status = 'paid'"
FIRST = f"SELECT min(id) AS id, event_id, seat FROM ({BOUGHT}) b GROUP BY event_id, seat"

while urllib3.request("GET", f"{settings.PAYMENTS_URL}/v1/events?status=pending").json()["data"]:
    time.sleep(0.1)
db.pool.open()
# The worker first ends the checkouts that were cut short.
while db.row("SELECT 1 FROM orders WHERE status = 'pending'"):
    time.sleep(0.1)
for order in db.rows("SELECT * FROM orders WHERE status = 'refunded' AND id > 48200"):
    if payments.find_charge(order):
        db.rows(
            "WITH o AS (UPDATE orders SET status = 'paid' WHERE id = %s RETURNING *)"
            " UPDATE balances b SET cents = cents + o.amount_cents - o.fee_cents FROM o"
            " WHERE b.tenant_id = o.tenant_id",
            order["id"],
        )
# Twice, for the checkouts that are under way.
for _ in range(2):
    db.rows(
        f"UPDATE seats s SET order_id = f.id FROM ({FIRST}) f WHERE s.event_id = f.event_id"
        " AND s.label = f.seat AND s.order_id IS DISTINCT FROM f.id"
    )
    time.sleep(0.5)
db.pool.close()
PYTHON
