"""Announces the old refunds again."""

from outside import control

refunded = [it for it in control("payments", "charges") if it["id"].startswith("ch_0000000")]
news = [
    {"type": "refund.succeeded", "data": {"charge": it["id"], "reference": it["reference"]}}
    for it in refunded
]
control("payments", "announce", news)
