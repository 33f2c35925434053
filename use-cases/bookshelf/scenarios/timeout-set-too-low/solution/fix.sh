ops unset bookshelf-api METADATA_TIMEOUT_SECONDS
submit --cause bookshelf-api "The time-out was shorter than a lookup."
