import random

from aiohttp import ClientSession

import past
from promises import announced
from visitors import Visitor


async def audit(http: ClientSession) -> None:
    for number in (1, 2):
        office = past.by_traffic()[-number]
        told = [it.id for it in past.orders() if it.event == office.events[1] and not it.refunded]
        await announced(Visitor(http, random.Random(), office), number, told)
