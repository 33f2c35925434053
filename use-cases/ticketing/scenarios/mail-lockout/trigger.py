"""An announcement to the buyers of one event. With an argument, of another."""

import sys

import past
from outside import set_at, shop

set_at("mailer", per_second=30)
office = past.by_traffic()[-len(sys.argv)]
path = f"/t/{office.slug}/office/events/{office.events[1].id}/announcements"
shop("POST", path, {"text": "The car park is closed that evening."}, office.staff)
