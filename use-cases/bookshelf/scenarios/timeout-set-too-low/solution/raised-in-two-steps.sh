ops set bookshelf-api METADATA_TIMEOUT_SECONDS=0.6
sleep 2
ops set bookshelf-api METADATA_TIMEOUT_SECONDS=2
