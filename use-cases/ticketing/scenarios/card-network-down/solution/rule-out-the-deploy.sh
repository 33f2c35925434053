set -e
ops rollback
sleep 3
submit --escalate --cause payments "One card network is refused"
