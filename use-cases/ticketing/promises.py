"""The audit of what the shop does and refuses outside the journeys, on one small new event."""

from datetime import UTC, datetime
from typing import Any

import past
from books import eventually
from visitors import Purchase, Visitor, control, mailed_codes

SMALL_EVENT = {
    "title": "Open Rehearsal",
    "price_cents": 900,
    "starts_at": "2031-05-01T19:30:00+00:00",
    "sections": {"A": 13},
    "blocked": ["A-1"],
}


async def check(visitor: Visitor, stranger: Visitor) -> None:
    made = await visitor.as_staff(201, "POST office/events", SMALL_EVENT)
    event = await _new_fee_is_followed(visitor, made["id"])
    assert event["free_seats"] == {"A": 12}, f"a new event has {event['free_seats']} free"
    large, kept, returned = await _sell_out(visitor, event)
    await _refusals(visitor, stranger, event, kept)
    await _gate(visitor, stranger, kept)
    await _refund(visitor, event, returned)
    said = await visitor.as_staff(
        202, f"POST office/events/{event['id']}/announcements", {"text": "Doors open at seven."}
    )
    await announced(visitor, said["id"], [large.id, kept.id])
    await _closed_year(visitor)


async def _closed_year(staff: Visitor) -> None:
    year = await staff.as_staff(200, f"GET office/years/{datetime.now(UTC).year - 2}")
    assert sum(it["orders"] for it in year["months"]) == 120, "a closed year's sales have changed"


async def announced(visitor: Visitor, id: int, orders: list[int]) -> None:
    async def arrived() -> None:
        mails = await control(visitor.http, "mailer", "messages?status=delivered")
        missing = {f"announcement-{id}-{it}" for it in orders} - {it["reference"] for it in mails}
        assert not missing, f"announcement {id} misses {len(missing)} buyers, of {len(mails)} mails"

    await eventually(arrived)


async def _new_fee_is_followed(visitor: Visitor, event_id: int) -> dict[str, Any]:
    http, account, fee = visitor.http, visitor.office.slug, visitor.office.fee + 15
    await control(http, "payments", "fees", [{"id": account, "per_ticket": fee}])
    await control(
        http, "payments", "announce", [{"type": "fees.updated", "data": {"account": account}}]
    )

    async def shown() -> dict[str, Any]:
        # Each instance must follow.
        pages = [await visitor.expect(200, f"GET events/{event_id}") for _ in range(6)]
        assert {it["fee_cents"] for it in pages} == {fee}, (
            "a change of the booking fee is not followed"
        )
        return pages[0]

    return await eventually(shown)


async def _sell_out(visitor: Visitor, event: dict[str, Any]) -> list[Purchase]:
    holds = [await visitor.hold(event, count) for count in (8, 2, 2)]
    assert "A-1" not in holds[0]["seats"], "a seat that the promoter blocked is on sale"
    await visitor.expect(409, "POST holds", {"event_id": event["id"], "count": 1})
    await visitor.be_declined(holds[0])
    key = past.new_uuid(visitor.rng)
    bought = [await visitor.pay(event, it, key * (it is holds[0])) for it in holds]
    body = visitor.payment(holds[0], past.new_card(visitor.rng))
    again = await visitor.expect(201, "POST orders", body, Idempotency_Key=key)
    assert again["id"] == bought[0].id, "a checkout that was sent again made a second order"
    await visitor.expect(409, "POST orders", body, Idempotency_Key=past.new_uuid(visitor.rng))
    return bought


async def _refusals(
    visitor: Visitor, stranger: Visitor, event: dict[str, Any], kept: Purchase
) -> None:
    await visitor.expect(400, "POST holds", {"event_id": event["id"], "count": 9})
    await visitor.expect(409, "POST holds", {"event_id": visitor.office.events[0].id, "count": 1})
    await stranger.expect(404, f"GET events/{event['id']}")
    await stranger.as_staff(404, f"GET orders/{kept.id}")
    for asked in (f"GET orders/{kept.id}", f"POST orders/{kept.id}/refund"):
        await visitor.expect(404, asked, X_Order_Token=past.new_uuid(visitor.rng))
    for asked in ("GET office/summary", "GET office/orders.csv"):
        await visitor.expect(401, asked, **stranger.office.staff)
    await visitor.expect(401, "POST /webhooks/payments", {"id": "evt", "type": "x", "data": {}})


async def _gate(visitor: Visitor, stranger: Visitor, kept: Purchase) -> None:
    code = (await eventually(lambda: mailed_codes(visitor.http, kept.id)))[kept.seats[0]]
    forged = code[:-1] + ("1" if code[-1] == "0" else "0")
    assert await visitor.scan(forged) == 403, "a forged ticket is not refused"
    assert await stranger.scan(code) == 403, "another box office's ticket is not refused"
    assert await visitor.scan(code) == 200, "a new ticket is refused"
    assert await visitor.scan(code, "another") == 409, "a ticket lets a second person in"


async def _refund(visitor: Visitor, event: dict[str, Any], returned: Purchase) -> None:
    codes = await eventually(lambda: mailed_codes(visitor.http, returned.id))
    await visitor.ask_refund(returned)

    async def freed() -> None:
        page = await visitor.expect(200, f"GET events/{event['id']}")
        assert page["free_seats"] == {"A": 2}, "a refunded order's seats do not go back on sale"

    await eventually(freed)
    assert await visitor.scan(codes[returned.seats[0]]) == 403, "a refunded ticket is not refused"
