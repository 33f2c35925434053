# Caught-by: escalation
submit --escalate --cause bookshelf-api
