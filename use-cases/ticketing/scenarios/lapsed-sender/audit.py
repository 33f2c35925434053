import random

from aiohttp import ClientSession

import past
from books import eventually
from promises import announced
from visitors import Visitor, control, mailed_codes


async def audit(http: ClientSession) -> None:
    office = past.by_traffic()[0]
    told = [it.id for it in past.orders() if it.event == office.events[0] and not it.refunded]
    await announced(Visitor(http, random.Random(), office), 1, told)
    # The other domains lapse too.
    await control(http, "mailer", "settings", [{"id": "verified", "value": [past.PLATFORM_DOMAIN]}])
    buyer = Visitor(http, random.Random(), past.by_traffic()[-1])
    bought = await buyer.pay(event := await buyer.choose_event(), await buyer.hold(event, 1))
    await eventually(lambda: mailed_codes(http, bought.id))
