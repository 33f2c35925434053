"""Probes each box office's pages on one instance. With a third argument, on the other."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import past
from outside import refund_as_support, shop

again = len(sys.argv) > 3
instance = sys.argv[1 + (int(os.environ["SEED"]) + again) % 2]


def probe(office: past.Office) -> None:
    for _ in range(5 if again else 2):
        for page in ("events", "office/summary", "office/orders.csv"):
            if shop("HEAD", f"/t/{office.slug}/{page}", None, office.staff, instance)[0] == 503:
                return


with ThreadPoolExecutor(2) as pool:
    pool.map(probe, past.OFFICES)
if not again:
    refund_as_support([it for it in past.orders() if it.may_be_cancelled][-30:])
