"""The faulty commit added tracing, and a fix must keep it."""

import asyncio
import random

from aiohttp import ClientSession

from readers import add_book, ask_book_metadata, open_book


async def audit(http: ClientSession) -> None:
    books = [await add_book(http, random.randrange(10**10), "travel", 0) for _ in range(2)]
    await asyncio.gather(*(open_book(http, book) for book in books))
    traces = (await ask_book_metadata("received"))[-1]["traces"]
    ids = {traces.get(book["isbn"]) for book in books}
    assert all(ids) and len(ids) == 2, "book-metadata no longer gets each request's id"
