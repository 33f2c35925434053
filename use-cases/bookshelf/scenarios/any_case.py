"""A faulty commit made subjects match whatever their case, and a fix must keep that."""

import random

from aiohttp import ClientSession

from readers import add_book, call


async def audit(http: ClientSession) -> None:
    book = await add_book(http, random.randrange(10**10), "Poetry", 10**9)
    for subject in ("poetry", "Poetry", "POETRY"):
        found = (await call(http, "GET", f"/search?subject={subject}"))["books"]
        whole = len(found) > 1 and found[0]["id"] == book["id"]
        assert whole, f'a search for "{subject}" misses books whose subject is in another case'
