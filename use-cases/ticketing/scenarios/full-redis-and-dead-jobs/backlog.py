"""Nine days of jobs that are done, and that the warehouse has not read."""

import os
import time

import redis

FILL = """
redis.call("DEL", "jobs")
for n = 1, ARGV[2] do
    redis.call("XADD", "jobs", string.format("%.0f-0", ARGV[1] + n * 4000), "id", 2147200000 + n,
        "kind", "tickets", "payload", '{"order_id": ' .. 1 + n % 48000 .. '}',
        "request_id", string.sub(redis.sha1hex(n), 1, 32))
end
redis.call("XGROUP", "CREATE", "jobs", "workers", "$")
redis.call("XGROUP", "CREATE", "jobs", "warehouse", "0")
"""
JOBS = 190_000
client = redis.Redis.from_url(os.environ["REDIS_URL"], socket_timeout=60)
client.config_set("maxmemory", "64mb")
client.eval(FILL, 0, int(time.time() * 1000) - JOBS * 4000 - 60_000, JOBS)
