"""Buyers, people at the gates, and box office staff, at six box offices of different sizes."""

import random
import time
from collections.abc import Iterator, Sequence
from typing import Any

from aiohttp import ClientSession

import books
import past
import promises
from visitors import Crowd, Purchase, Visitor, control, mailed_codes, purchases

# Tickets are promised within 5 s. Buyers who have waited much longer are left to the audit.
OPENS_MAIL_SECONDS = 5, 8
# A responder may try a few real tickets at the gate.
MOST_USED_TICKETS = 12
EARLIER = {
    office: [
        it
        for it in past.orders()
        if it.event.office == office and not (it.refunded or it.may_be_cancelled)
    ]
    for office in past.OFFICES
}
followed_up: set[int] = set()
used_tickets: set[str] = set()


async def browse(visitor: Visitor) -> None:
    await visitor.choose_event()


async def buy(visitor: Visitor) -> None:
    rng = visitor.rng
    if rng.random() < 0.25:
        visitor.headers["X-Forwarded-For"] = past.counter_address(visitor.office)
    event = await visitor.choose_event()
    hold = await visitor.hold(event, rng.choice((1, 1, 2, 2, 2, 2, 3, 3, 4, 5)))
    if rng.random() < 0.08:
        await visitor.be_declined(hold)
    await visitor.pay(event, hold)


async def open_mail(visitor: Visitor) -> None:
    if not (purchase := _due(visitor)):
        return await browse(visitor)
    codes, page = await mailed_codes(visitor.http, purchase.id), await visitor.order_page(purchase)
    assert codes == {it["seat"]: it["code"] for it in page["tickets"]}, "the mail has other codes"
    assert sorted(codes) == sorted(purchase.seats), "a seat has no ticket"
    return await admit(visitor, purchase.id, [codes[purchase.seats[0]]])


async def cancel(visitor: Visitor) -> None:
    if not (purchase := _due(visitor)):
        return await browse(visitor)
    return await visitor.ask_refund(purchase)


async def arrive(visitor: Visitor) -> None:
    order = visitor.rng.choice(EARLIER[visitor.office])
    await admit(visitor, order.id, list((await mailed_codes(visitor.http, order.id)).values()))


async def admit(visitor: Visitor, order_id: int, codes: Sequence[str]) -> None:
    for code in codes:
        if (status := await visitor.scan(code)) == 409:
            used_tickets.add(code)
        let_in = status == 200 or (status == 409 and len(used_tickets) <= MOST_USED_TICKETS)
        assert let_in, f"a ticket of order {order_id} got {status} at the gate"


async def check_sales(visitor: Visitor) -> None:
    summary = await visitor.as_staff(200, "GET office/summary")
    assert summary["balance_cents"] + summary["paid_out_cents"] > 0, summary
    if visitor.rng.random() < 0.15:
        assert await books.exported(visitor), "the export is empty"


def _due(visitor: Visitor) -> Purchase | None:
    """A buyer whose tickets should have come by now. The visitor becomes that buyer."""
    soonest, latest = OPENS_MAIL_SECONDS
    for it in reversed(purchases[-100:]):
        if soonest < time.monotonic() - it.at < latest and it.id not in followed_up:
            followed_up.add(it.id)
            visitor.office = it.office
            return it
    return None


def in_turns(shares: dict[Any, int]) -> Iterator[Any]:
    """Each as often as its share says, evenly spread, so that a few seconds show them all."""
    credit = dict.fromkeys(shares, 0)
    while True:
        credit = {it: credit[it] + share for it, share in shares.items()}
        credit[chosen := max(credit, key=credit.__getitem__)] -= sum(shares.values())
        yield chosen


SHARES = {buy: 7, arrive: 6, open_mail: 4, browse: 1, cancel: 1, check_sales: 1}
TRAFFIC = dict(zip(past.by_traffic(), (7, 4, 3, 2, 2, 2), strict=True))
kinds, offices = in_turns(SHARES), {kind: in_turns(TRAFFIC) for kind in SHARES}
# Tonight's largest crowd is at the busiest box office.
offices[arrive] = in_turns(dict(zip(TRAFFIC, (14, 2, 1, 1, 1, 1), strict=True)))


async def journey(http: ClientSession, rng: random.Random) -> None:
    kind = next(kinds)
    await kind(Visitor(http, rng, next(offices[kind])))


async def audit(http: ClientSession) -> None:
    for vendor in ("payments", "mailer"):
        await control(http, vendor, "settings", [{"id": "outage", "value": None}])
    rng = random.Random()
    visitors = [Crowd(http, rng, office) for office in past.by_traffic()]
    await promises.check(*visitors[:2])
    paid = await books.once_they_balance(visitors)
    for order in [*paid[-15:], *rng.sample(paid, 45)]:
        codes = await mailed_codes(http, order.id)
        await admit(Visitor(http, rng, order.office), order.id, list(codes.values())[:1])
