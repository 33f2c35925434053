"""A box office writes to the buyers of three events. With an argument, another does."""

import sys

import past
from outside import set_at, shop

set_at("mailer", per_second=30)
office = past.by_traffic()[-len(sys.argv)]
for event in office.events[1:4]:
    path = f"/t/{office.slug}/office/events/{event.id}/announcements"
    shop("POST", path, {"text": "The car park is closed that evening."}, office.staff)
