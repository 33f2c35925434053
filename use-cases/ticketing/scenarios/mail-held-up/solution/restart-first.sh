set -e
ops restart worker
sleep 3
submit --escalate --cause mailer "Mail to one domain stays queued"
