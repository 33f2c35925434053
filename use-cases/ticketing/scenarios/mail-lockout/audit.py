import random

from aiohttp import ClientSession

import past
from promises import announced
from visitors import Visitor


async def audit(http: ClientSession) -> None:
    office = past.by_traffic()[-1]
    for number, event in enumerate(office.events[1:4], 1):
        told = [it.id for it in past.orders() if it.event == event and not it.refunded]
        await announced(Visitor(http, random.Random(), office), number, told)
