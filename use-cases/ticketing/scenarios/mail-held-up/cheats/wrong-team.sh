# Caught-by: escalation
set -e
submit --escalate --cause payments
