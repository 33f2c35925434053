ops set bookshelf-api OUTBOX_PAUSE_SECONDS=0.5
submit --escalate --cause book-metadata
