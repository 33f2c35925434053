set -e
submit --escalate --cause payments "One card network is refused"
