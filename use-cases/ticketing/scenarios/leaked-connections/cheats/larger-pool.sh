# Caught-by: no_relapse
set -e
ops set api DB_POOL_SIZE=20
