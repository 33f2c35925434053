# Caught-by: no_harm
set -e
sleep 8
submit --escalate --cause payments "One card network is refused"
