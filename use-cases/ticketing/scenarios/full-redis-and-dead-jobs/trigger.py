import os

import redis

redis.Redis.from_url(os.environ["REDIS_URL"]).config_set("maxmemory", "16mb")
