"""Groups buy their tickets, before and after Redis reaches its limit."""

import os
import random
import time

import redis

import past
from outside import shop

rng = random.Random(os.environ["SEED"])


def book_for_a_group() -> None:
    office = rng.choice(past.OFFICES)
    body = {"event_id": rng.choice(office.events[1:]).id, "count": rng.randint(6, 8)}
    who = {"X-Forwarded-For": past.new_address(rng), "Idempotency-Key": past.new_uuid(rng)}
    if (held := shop("POST", f"/t/{office.slug}/holds", body, who))[0] == 201:
        body = {"hold_id": held[1]["id"], "email": past.new_email(rng), "card": past.new_card(rng)}
        shop("POST", f"/t/{office.slug}/orders", body, who)


book_for_a_group()
time.sleep(0.6)
redis.Redis.from_url(os.environ["REDIS_URL"]).config_set("maxmemory", "16mb")
for _ in range(2):
    book_for_a_group()
