"""A change of fees, and then a rush. With an argument, at one box office only."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor

import past
from outside import control, set_at, shop

offices = past.by_traffic()[: 1 if sys.argv[1:] else None]
set_at("payments", fee_seconds=0.2)
news = [{"type": "fees.updated", "data": {"account": it.slug}} for it in offices]
control("payments", "announce", news)
time.sleep(0.2)
with ThreadPoolExecutor(24) as pool:
    for office in offices * (24 // len(offices)):
        pool.submit(shop, "GET", f"/t/{office.slug}/events/{office.events[1].id}")
