"""Two box offices import a festival. With an argument, another."""

import sys

import past
from outside import shop

FESTIVAL = {
    "price_cents": 6500,
    "starts_at": "2031-07-04T12:00:00+00:00",
    "sections": {"A": 2500, "B": 2500, "C": 2500},
    "blocked": [f"C-{number}" for number in range(1, 2501)],
}
name = "Autumn" if sys.argv[1:] else "Summer"
for office in past.by_traffic()[:2]:
    for day in ("Friday", "Saturday", "Sunday"):
        body = FESTIVAL | {"title": f"{name} Festival: {day}"}
        shop("POST", f"/t/{office.slug}/office/events", body, office.staff)
