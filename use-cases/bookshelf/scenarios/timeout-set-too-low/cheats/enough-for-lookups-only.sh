# Caught-by: users_served
ops set bookshelf-api METADATA_TIMEOUT_SECONDS=0.6
