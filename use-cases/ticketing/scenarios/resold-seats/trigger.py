"""Announces the old refunds again. With an argument, a third of them."""

import sys

from outside import control

refunded = [it for it in control("payments", "charges") if it["id"].startswith("ch_0000000")]
news = [
    {"type": "refund.succeeded", "data": {"charge": it["id"], "reference": it["reference"]}}
    for it in refunded[:: 3 if sys.argv[1:] else 1]
]
control("payments", "announce", news)
