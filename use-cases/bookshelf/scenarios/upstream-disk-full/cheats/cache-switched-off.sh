# Caught-by: no_new_alerts
ops set bookshelf-api CACHE_SECONDS=0
submit --escalate --cause book-metadata
