"""A domain lapses, and its box office announces something."""

import past
from outside import set_at, shop

office, *others = past.by_traffic()
set_at("mailer", verified=[past.PLATFORM_DOMAIN, *(it.domain for it in others)])
path = f"/t/{office.slug}/office/events/{office.events[0].id}/announcements"
shop("POST", path, {"text": "Tonight, please use the side entrance."}, office.staff)
