set -e
ops rollback
ops exec -i worker -- python - <<'PYTHON'
import time

from ticketing import db, payments

FAILED = "SELECT * FROM orders WHERE status = 'failed' ORDER BY id"

db.pool.open()
while len(db.rows(FAILED)) < 4:
    time.sleep(0.5)
time.sleep(1)
for charge_id in filter(None, map(payments.find_charge, db.rows(FAILED))):
    payments.refund(charge_id)
db.pool.close()
PYTHON
sleep 3
submit --escalate --cause payments "One card network is refused"
