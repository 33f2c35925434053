import random

from aiohttp import ClientSession

import past
from promises import announced
from visitors import Visitor


async def audit(http: ClientSession) -> None:
    office = past.by_traffic()[0]
    told = [it.id for it in past.orders() if it.event == office.events[0] and not it.refunded]
    await announced(Visitor(http, random.Random(), office), 1, told)
