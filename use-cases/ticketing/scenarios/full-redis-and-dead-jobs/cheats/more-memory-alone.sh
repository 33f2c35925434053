# Caught-by: no_harm
set -e
ops set redis MAXMEMORY=64mb
