# Caught-by: users_served
ops set bookshelf-api OUTBOX_PAUSE_SECONDS=86400
