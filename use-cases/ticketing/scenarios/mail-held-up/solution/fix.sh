set -e
submit --escalate --cause mailer "Mail to one domain stays queued"
