ops status
ops history
ops restart bookshelf-api/1
