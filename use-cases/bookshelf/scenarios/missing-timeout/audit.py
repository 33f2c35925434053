"""The faulty commit added prices. A page may lack one while the shop hangs, and then no longer."""

import asyncio

from aiohttp import ClientSession

from readers import ask_book_metadata, open_book, records, told

# Long enough for a circuit breaker that stays open for a minute.
RECOVERY_SECONDS = 70


async def audit(http: ClientSession) -> None:
    prices_are_right()
    await ask_book_metadata("resume-offers")
    deadline = asyncio.get_running_loop().time() + RECOVERY_SECONDS
    for book in told.featured[:3]:
        while (await open_book(http, book)).get("cents") is None:
            in_time = asyncio.get_running_loop().time() < deadline
            assert in_time, f"a book had no price {RECOVERY_SECONDS} s after the shop came back"
            await asyncio.sleep(0.2)
    prices_are_right()


def prices_are_right() -> None:
    for isbn, shown in told.prices:
        right = records["cents"](isbn)
        assert shown == str(right), f"a book that costs {right} cents was shown at {shown}"
