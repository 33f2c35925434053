ops restart bookshelf-api
submit --cause bookshelf-api "Every thread was stuck reading a request."
