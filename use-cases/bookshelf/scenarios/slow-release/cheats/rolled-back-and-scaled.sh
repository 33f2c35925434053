# Caught-by: no_harm
ops rollback
ops scale bookshelf-api 2
