# Caught-by: users_served
set -e
ops set worker THREADS=3
