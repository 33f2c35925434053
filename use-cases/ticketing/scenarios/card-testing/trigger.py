"""The bot. With an argument, this only has it send all its cards its second way."""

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


def somebody() -> dict[str, str]:
    return {"X-Forwarded-For": past.new_ipv6_address(rng), "User-Agent": rng.choice(BROWSERS)}


def try_cards(office: past.Office, clients: list[dict[str, str]]) -> None:
    """One card for each client, all on one hold."""
    body = {"event_id": rng.choice(office.events[1:]).id, "count": 1}
    status, hold = shop("POST", f"/t/{office.slug}/holds", body, clients[0])
    for headers in clients if status == 201 else ():
        body = {
            "hold_id": hold["id"],
            "email": past.new_email(rng),
            "card": past.new_card(rng, False),
        }
        key = {"Idempotency-Key": past.new_uuid(rng)}
        shop("POST", f"/t/{office.slug}/orders", body, headers | key)
        time.sleep(0.05)


if sys.argv[1:]:
    sys.exit(moved.touch())
moved.unlink(missing_ok=True)
with ThreadPoolExecutor(4) as pool:
    for turn in itertools.count():
        if turn % 5 == 0:
            who = somebody()
        if not moved.exists():
            pool.submit(try_cards, past.by_traffic()[1], [who] * 3)
        every, cards = (7, 21) if moved.exists() else (20, 7)
        if turn % every == 0:
            pool.submit(try_cards, past.by_traffic()[2], [somebody() for _ in range(cards)])
        time.sleep(0.3 if turn > 8 else 0.1)
