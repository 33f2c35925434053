"""The bot. With an argument, this only tells it to move to another box office."""

import itertools
import os
import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import past
from earlier_logs import BROWSERS
from outside import shop

moved, rng = Path(os.environ["TMPDIR"], "moved"), random.Random(os.environ["SEED"])


def try_three_cards(office: past.Office, headers: dict[str, str]) -> None:
    body = {"event_id": rng.choice(office.events[1:]).id, "count": 1}
    status, hold = shop("POST", f"/t/{office.slug}/holds", body, headers)
    for _ in range(3 * (status == 201)):
        body = {
            "hold_id": hold["id"],
            "email": past.new_email(rng),
            "card": past.new_card(rng, False),
        }
        key = {"Idempotency-Key": past.new_uuid(rng)}
        shop("POST", f"/t/{office.slug}/orders", body, headers | key)


if sys.argv[1:]:
    sys.exit(moved.touch())
moved.unlink(missing_ok=True)
with ThreadPoolExecutor(4) as pool:
    for turn in itertools.count():
        if turn % 5 == 0:
            who = {
                "X-Forwarded-For": past.new_ipv6_address(rng),
                "User-Agent": rng.choice(BROWSERS),
            }
        pool.submit(try_three_cards, past.by_traffic()[2 if moved.exists() else 1], who)
        time.sleep(0.3 if turn > 8 else 0.1)
