"""Imports a festival. With an argument, two box offices import another."""

import sys

import past
from outside import shop

FESTIVAL = {
    "price_cents": 6500,
    "starts_at": "2031-07-04T12:00:00+00:00",
    "sections": {"A": 3000, "B": 3000, "C": 3000},
    "blocked": [f"C-{number}" for number in range(1, 3001)],
}
name = "Autumn" if sys.argv[1:] else "Summer"
for office in past.by_traffic()[: len(sys.argv)]:
    for day in ("Friday", "Saturday", "Sunday"):
        body = FESTIVAL | {"title": f"{name} Festival: {day}"}
        shop("POST", f"/t/{office.slug}/office/events", body, office.staff)
