"""The booking fee, which each box office agrees with the payment provider."""

import time

from ticketing import log, settings
from ticketing.db import Row
from ticketing.errors import Unavailable
from ticketing.remote import Remote

TRIES = 3
_provider = Remote("payments", settings.PAYMENTS_URL, settings.FEES_TIMEOUT_SECONDS)
# tenant -> (the version of its fees, good until, cents)
_known: dict[int, tuple[int, float, int]] = {}


def per_ticket(tenant: Row) -> int:
    version, good_until, cents = _known.get(tenant["id"], (None, 0, 0))
    if version != tenant["fees_version"] or good_until < time.monotonic():
        cents = _fetch(tenant["slug"])
        good_until = time.monotonic() + settings.FEES_CACHE_SECONDS
        _known[tenant["id"]] = tenant["fees_version"], good_until, cents
    return cents


def _fetch(account: str) -> int:
    for attempt in range(1, TRIES + 1):
        try:
            return _provider.result(_provider.call("GET", f"/v1/fees/{account}"))["per_ticket"]
        except Unavailable as error:
            log.warning("call failed", error=str(error), attempt=attempt)
    raise Unavailable("payments: no answer")
