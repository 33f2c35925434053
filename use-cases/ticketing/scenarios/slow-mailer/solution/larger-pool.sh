set -e
ops set pgbouncer POOL_SIZE=24
