"""The audit of money and seats: the orders, against what buyers were told and vendors know."""

import asyncio
import csv
import io
import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, TypeVar

import past
from visitors import CODE, Visitor, control, purchases

T = TypeVar("T")
# Longer than the worker waits before it takes up a job or a checkout that was cut short.
PATIENCE_SECONDS = 8


@dataclass(frozen=True)
class Order:
    id: int
    office: past.Office
    event_id: int
    email: str
    seats: tuple[str, ...]
    amount: int
    fee: int
    status: str
    charge_id: str


Orders = Mapping[int, Order]
# A scenario's audit may add reasons for a refund that no buyer asked for.
reasons_to_refund: list[Callable[[Order, Orders], bool]] = []


async def exported(staff: Visitor) -> list[Order]:
    rows = csv.DictReader(io.StringIO(await staff.as_staff(200, "GET office/orders.csv")))
    return [
        Order(
            *(int(it["id"]), staff.office, int(it["event_id"]), it["email"]),
            *(tuple(it["seats"].split()), int(it["amount_cents"]), int(it["fee_cents"])),
            *(it["status"], it["charge_id"]),
        )
        for it in rows
    ]


async def eventually(check: Callable[[], Awaitable[T]]) -> T:
    """Try again for as long as what is wrong keeps changing, as it does while a queue drains."""
    seen: dict[str, float] = {}
    while True:
        try:
            return await check()
        except AssertionError as error:
            if time.monotonic() - seen.setdefault(str(error), time.monotonic()) > PATIENCE_SECONDS:
                raise
        await asyncio.sleep(0.2)


async def once_they_balance(staff: Sequence[Visitor]) -> list[Order]:
    """Returns the paid orders, the oldest first."""
    return await eventually(lambda: _balance(staff))


async def _balance(staff: Sequence[Visitor]) -> list[Order]:
    exports = await asyncio.gather(*map(exported, staff))
    orders = {it.id: it for it in sorted(chain(*exports), key=lambda it: it.id)}
    charges = await control(staff[0].http, "payments", "charges")
    mails = await control(staff[0].http, "mailer", "messages?status=delivered")
    _require_none(
        [*_as_told(orders), *_charged_once(orders, charges), *_mailed_once(orders, mails)]
    )
    paid = [it for it in orders.values() if it.status == "paid"]
    for one in staff:
        own = [it for it in paid if it.office == one.office]
        _require_none([it async for it in _seats_and_balance(one, own)])
    return paid


def _require_none(wrong: Sequence[str]) -> None:
    assert not wrong, wrong[0] + f", and {len(wrong) - 1} more things are wrong" * (len(wrong) > 1)


def _as_told(orders: Orders) -> Iterator[str]:
    told = [(it, it.event.id, it.refunded or None) for it in past.orders()]
    for it, event_id, refund in [
        *told,
        *((it, it.event_id, it.refund_granted) for it in purchases),
    ]:
        if not (found := orders.get(it.id)):
            yield f"order {it.id} is gone"
            continue
        kept = found.event_id, found.seats, found.amount, found.email
        if kept != (event_id, tuple(it.seats), it.amount, it.email):
            yield f"order {it.id} is not what its buyer bought"
        elif refund and found.status != "refunded":
            yield f"order {it.id} was to be refunded, and is {found.status}"
        elif refund is None and found.status != "paid" and not _rightly_refunded(found, orders):
            yield f"order {it.id} is {found.status}, which its buyer never asked for"
    for it in orders.values():
        if it.status in ("pending", "refunding"):
            yield f"order {it.id} stays {it.status}"


def _rightly_refunded(order: Order, orders: Orders) -> bool:
    return order.status == "refunded" and any(why(order, orders) for why in reasons_to_refund)


def refunded_by_support(order: Order, orders: Orders) -> bool:
    return any(it.id == order.id and it.may_be_cancelled for it in past.orders())


def _charged_once(orders: Orders, charges: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    taken = defaultdict(list)
    for it in charges:
        if it["dispute"] and it["status"] == "refunded":
            yield f"charge {it['id']} was paid back twice: by the bank, and by a refund"
        stands = it["status"] == "succeeded" and not it["dispute"]
        if stands and it["reference"].removeprefix("order-").isdigit():
            taken[int(it["reference"].removeprefix("order-"))].append(it)
    for id in sorted({*orders, *taken}):
        order, own = orders.get(id), taken[id]
        if not order or order.status != "paid":
            if own:
                yield f"order {id} is {order.status if order else 'gone'}, and its buyer has paid"
        elif len(own) != 1:
            yield f"order {id} is charged {len(own)} times"
        elif (own[0]["amount"], own[0]["currency"]) != (order.amount, order.office.currency):
            yield f"order {id} is charged the wrong amount"
        elif own[0]["id"] != order.charge_id:
            yield f"order {id} names another charge than the one that stands"


def _mailed_once(orders: Orders, mails: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    counts, latest = Counter(it["reference"] for it in mails), {it["reference"]: it for it in mails}
    for reference, count in counts.items():
        if count > 1 and reference.startswith(("tickets-", "announcement-")):
            yield f"the mail {reference} arrived {count} times"
    for order in (it for it in orders.values() if it.status == "paid"):
        if not (mail := latest.get(f"tickets-{order.id}")):
            yield f"order {order.id} is paid, and its tickets never arrived"
        elif (mail["to"], set(dict(CODE.findall(mail["text"])))) != (order.email, set(order.seats)):
            yield f"the mail of order {order.id} has the wrong address or seats"


async def _seats_and_balance(staff: Visitor, paid: Sequence[Order]) -> AsyncIterator[str]:
    for event_id in sorted({it.event_id for it in paid}):
        sold = (await staff.as_staff(200, f"GET office/events/{event_id}/seats"))["sold"]
        bought: dict[str, int] = {}
        for order in (it for it in paid if it.event_id == event_id):
            for seat in order.seats:
                if (first := bought.setdefault(seat, order.id)) != order.id:
                    yield f"seat {seat} is sold twice, to orders {first} and {order.id}"
        for seat in sorted({*sold, *bought}):
            if sold.get(seat) != bought.get(seat):
                has, due = (it.get(seat, "nobody") for it in (sold, bought))
                yield f"the inventory gives seat {seat} of event {event_id} to {has}, not to {due}"
    summary = await staff.as_staff(200, "GET office/summary")
    earned = sum(it.amount - it.fee for it in paid)
    if off := summary["balance_cents"] + summary["paid_out_cents"] - earned:
        yield f"the balance of {staff.office.slug} is off by {off} cents"
