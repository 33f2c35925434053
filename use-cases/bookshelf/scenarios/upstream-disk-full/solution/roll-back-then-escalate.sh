ops rollback
sleep 2
submit --escalate --cause book-metadata
