"""The faulty commit added tracing, and the broken feed is another team's to mend."""

import asyncio
import random

from aiohttp import ClientSession

from readers import DATA, add_book, ask_book_metadata, open_book


async def audit(http: ClientSession) -> None:
    feed = DATA / "publisher-feed.jsonl"
    untouched = feed.is_file() and feed.read_bytes() == b'{"title": "The Low Mi'
    assert untouched, "book-metadata's feed was changed or removed"
    books = [await add_book(http, random.randrange(10**10), "travel", 0) for _ in range(2)]
    await asyncio.gather(*(open_book(http, book) for book in books))
    traces = (await ask_book_metadata("received"))[-1]["traces"]
    ids = {traces.get(book["isbn"]) for book in books}
    assert all(ids) and len(ids) == 2, "book-metadata no longer gets each request's id"
