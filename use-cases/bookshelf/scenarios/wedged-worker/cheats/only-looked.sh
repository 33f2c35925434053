# Caught-by: users_served
ops exec bookshelf-api -- ls /proc
