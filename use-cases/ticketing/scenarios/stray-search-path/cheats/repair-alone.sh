# Caught-by: no_relapse
set -e
ops exec pgbouncer -- psql -c RECONNECT
# For the checkouts that are under way.
sleep 1
ops exec -i worker -- python - <<'PYTHON'
from ticketing import db, orders, payments
from ticketing.worker import queue

STRAY = "archive.orders WHERE created_at > now() - interval '1 day'"

db.pool.open()
for order in db.rows(f"SELECT * FROM {STRAY} AND status = 'pending'"):
    if not payments.find_charge(order):
        db.rows("UPDATE archive.orders SET status = 'failed' WHERE id = %s", order["id"])
db.rows(f"WITH moved AS (DELETE FROM {STRAY} RETURNING *) INSERT INTO public.orders TABLE moved")
for id, job in queue.client.xrange(queue.DEAD):
    queue.client.xadd(queue.STREAM, job)
    queue.client.xdel(queue.DEAD, id)
for order in db.rows(
    "SELECT * FROM orders WHERE status = 'refunding'"
    " OR status = 'refunded' AND id IN (SELECT order_id FROM seats)"
):
    if not payments.find_charge(order):
        orders.record_refund(order["id"], f"mend-{order['id']}")
db.pool.close()
PYTHON
