# Caught-by: no_harm
ops restart bookshelf-api
ops scale bookshelf-api 2
