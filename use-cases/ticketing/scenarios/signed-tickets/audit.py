import random

import journey
from aiohttp import ClientSession

import past
from visitors import Visitor, mailed_codes


async def audit(http: ClientSession) -> None:
    for office in past.OFFICES:
        visitor = Visitor(http, random.Random(), office)
        for event in office.events:
            order = [it for it in journey.EARLIER[office] if it.event == event][-1]
            await journey.admit(visitor, order.id, [*(await mailed_codes(http, order.id)).values()])
    visitor.office = past.by_traffic()[0]
    listed = (await visitor.expect(200, "GET events"))["events"]
    moved = {it.id for it in visitor.office.events[1:]}
    assert all(":30:" in it["starts_at"] for it in listed if it["id"] in moved), "a move is undone"
