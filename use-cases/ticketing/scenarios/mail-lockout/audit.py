import random

from aiohttp import ClientSession

import past
from promises import announced
from visitors import Visitor


async def audit(http: ClientSession) -> None:
    events = [it for office in past.by_traffic()[:-3:-1] for it in office.events[1:4]]
    for number, event in enumerate(events, 1):
        told = [it.id for it in past.orders() if it.event == event and not it.refunded]
        await announced(Visitor(http, random.Random(), event.office), number, told)
