import random

from aiohttp import ClientSession

import past
from visitors import Visitor


async def audit(http: ClientSession) -> None:
    visitor = Visitor(http, random.Random(), past.by_traffic()[0])
    listed = (await visitor.expect(200, "GET events"))["events"]
    days = [it for it in listed if "Festival" in it["title"] and it["on_sale"]]
    assert len(days) == 6, "a festival is not on sale"
    for day in days:
        free = (await visitor.expect(200, f"GET events/{day['id']}"))["free_seats"]
        assert free.get("B") and not free.get("C"), "a festival's blocked seats are on sale"
