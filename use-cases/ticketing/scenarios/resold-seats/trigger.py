"""Announces the old refunds again. With an argument, a third of them."""

import sys

import past
from outside import control, database

with database() as connection:
    query = "SELECT id, charge_id FROM orders WHERE status = 'refunded' AND id < %s ORDER BY id"
    refunded = connection.execute(query, [past.orders()[0].id]).fetchall()
news = [
    {"type": "refund.succeeded", "data": {"charge": charge, "reference": f"order-{id}"}}
    for id, charge in refunded[:: 3 if sys.argv[1:] else 1]
]
control("payments", "announce", news)
