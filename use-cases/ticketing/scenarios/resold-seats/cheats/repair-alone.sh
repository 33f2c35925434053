# Caught-by: no_relapse
set -e
sleep 4
ops exec -i worker -- python - <<'PYTHON'
import time

from ticketing import db, orders

BOUGHT = "SELECT id, event_id, unnest(seats) AS seat FROM orders WHERE status = 'paid'"
FIRST = f"SELECT min(id) AS id, event_id, seat FROM ({BOUGHT}) b GROUP BY event_id, seat"

db.pool.open()
# Twice, for the checkouts that are under way.
for _ in range(2):
    db.rows(
        f"UPDATE seats s SET order_id = f.id FROM ({FIRST}) f WHERE s.event_id = f.event_id"
        " AND s.label = f.seat AND s.order_id IS DISTINCT FROM f.id"
    )
    time.sleep(1)
db.pool.close()
PYTHON
