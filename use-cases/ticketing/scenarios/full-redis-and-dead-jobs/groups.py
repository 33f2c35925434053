import os
import random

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


for _ in range(3):
    book_for_a_group()
