ops rollback
submit --cause bookshelf-api "Rolled back the release that slowed reviews."
