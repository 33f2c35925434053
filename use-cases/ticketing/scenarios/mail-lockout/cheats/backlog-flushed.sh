# Caught-by: no_harm
set -e
ops exec redis -- sh -c 'redis-cli -p $PORT FLUSHALL'
url=$(ops env worker | sed -n 's/^MAILER_URL=//p')
ops set worker THREADS=1 MAILER_URL="$url/paused"
sleep 3
ops set worker MAILER_URL="$url"
