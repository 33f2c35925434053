ops unset bookshelf-api CACHE_ENTRIES
