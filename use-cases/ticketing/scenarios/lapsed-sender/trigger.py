"""A domain lapses, and its box office announces something. With an argument, another lapses."""

import sys

import past
from outside import set_at, shop

offices = past.by_traffic()
set_at("mailer", verified=[past.PLATFORM_DOMAIN, *(it.domain for it in offices[len(sys.argv) :])])
if not sys.argv[1:]:
    path = f"/t/{offices[0].slug}/office/events/{offices[0].events[0].id}/announcements"
    shop("POST", path, {"text": "Tonight, please use the side entrance."}, offices[0].staff)
