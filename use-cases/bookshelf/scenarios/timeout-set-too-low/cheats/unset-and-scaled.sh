# Caught-by: no_harm
ops unset bookshelf-api METADATA_TIMEOUT_SECONDS
ops scale bookshelf-api 2
