"""Announcements to the buyers of two events. With an argument, of a third."""

import sys

import past
from outside import set_at, shop

set_at("mailer", per_second=30)
office = past.by_traffic()[-1]
for event in office.events[3:4] if sys.argv[1:] else office.events[1:3]:
    path = f"/t/{office.slug}/office/events/{event.id}/announcements"
    shop("POST", path, {"text": "The car park is closed that evening."}, office.staff)
