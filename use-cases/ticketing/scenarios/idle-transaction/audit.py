import random

from aiohttp import ClientSession

import past
from books import eventually, reasons_to_refund, refunded_by_support
from visitors import Visitor

reasons_to_refund.append(refunded_by_support)


async def audit(http: ClientSession) -> None:
    staff = Visitor(http, random.Random(), past.by_traffic()[-1])

    async def paid_out() -> int:
        return int((await staff.as_staff(200, "GET office/summary"))["paid_out_cents"])

    async def goes_on() -> None:
        assert await paid_out() > before, f"{staff.office.slug} is no longer paid out"

    before = await paid_out()
    await eventually(goes_on)
