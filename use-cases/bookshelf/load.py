"""A reader opens a featured book, searches a subject, reviews a result and reads the review back.

Every answer is checked against what the reader knows. Edition details and receipts are keyed
with a secret of book-metadata's, so the service can only get them by asking it.
"""

import asyncio
import itertools
import random
import time
from collections import deque
from typing import Any

from aiohttp import ClientSession

import promises
from readers import (
    Start,
    add_book,
    add_review,
    ask_book_metadata,
    call,
    open_book,
    records,
    seed,
    told,
)

FEATURED = 8
RESULTS = 20
NEW_BOOK_SHARE = 0.1
PUBLISHED_WITHIN_SECONDS = 3

CATALOGUE = list(seed["books"]())
shelves = {name: [it for it in CATALOGUE if it["subject"] == name] for name in seed["SUBJECTS"]}
popularity = itertools.count(10_000)
front_page = asyncio.Lock()
reviews_written: dict[int, int] = {}
unconfirmed: deque[tuple[float, int, str]] = deque()


async def setup(http: ClientSession) -> None:
    """Feature other books after every deploy, so that no fix can know them in advance."""
    told.starts.append(Start(len(told.reviews), len(told.published)))
    async with front_page:
        told.featured = random.sample(CATALOGUE, FEATURED)
        await ask_book_metadata("new-period")
        ids = ",".join(str(book["id"]) for book in told.featured)
        async with asyncio.timeout(2):
            await call(http, "GET", f"/books?ids={ids}")


async def journey(http: ClientSession, rng: random.Random) -> None:
    await visit(http, rng)
    await confirm_publication(http)


async def visit(http: ClientSession, rng: random.Random) -> None:
    async with front_page:
        book = rng.choice(told.featured)
    await open_book(http, book)
    subject = rng.choice(seed["SUBJECTS"])
    if rng.random() < NEW_BOOK_SHARE:
        shelves[subject].append(
            await add_book(http, rng.randrange(10**10), subject, next(popularity))
        )
    await review(http, rng.choice(await search(http, subject)), rng)


async def audit(http: ClientSession) -> None:
    """Forge's comparison with the reference fix does the rest."""
    await promises.the_quota_was_kept()
    await promises.each_review_was_sent_once()


async def search(http: ClientSession, subject: str) -> list[dict[str, Any]]:
    # What was known before asking: other readers go on writing meanwhile.
    known, written = list(shelves[subject]), dict(reviews_written)
    found = (await call(http, "GET", f"/search?subject={subject}"))["books"]
    ranks = [book["popularity"] for book in found]
    assert len(found) == RESULTS, "a search has too few results"
    assert ranks == sorted(ranks, reverse=True), "a search is out of order"
    assert all(book["subject"] == subject for book in found), "a search strays from its subject"
    titles = {book["id"]: book["title"] for book in found}
    due = [book for book in known if book["popularity"] >= ranks[-1]]
    assert all(titles.get(it["id"]) == it["title"] for it in due), "a search misses a book"
    counted = all(book["review_count"] >= written.get(book["id"], 0) for book in found)
    assert counted, "a search has a stale review count"
    return found


async def review(http: ClientSession, book: dict[str, Any], rng: random.Random) -> None:
    text = f"Read it twice ({rng.getrandbits(48):x})"
    added = await add_review(http, book["id"], rng.randint(1, 5), text)
    reviews_written[book["id"]] = reviews_written.get(book["id"], 0) + 1
    unconfirmed.append((time.monotonic(), added.id, text))
    listed = (await call(http, "GET", f"/books/{book['id']}/reviews"))["reviews"]
    assert any(it["text"] == text for it in listed), "a review is not there when read back"


async def confirm_publication(http: ClientSession) -> None:
    if not unconfirmed or time.monotonic() - unconfirmed[0][0] < PUBLISHED_WITHIN_SECONDS:
        return
    _, review_id, text = waiting = unconfirmed.popleft()
    try:
        shown = await call(http, "GET", f"/reviews/{review_id}")
        assert shown["receipt"] == records["receipt"](review_id, text), "a review is unpublished"
    except BaseException:
        # Its author asks again, so a fix that drops the backlog does not pass.
        unconfirmed.append(waiting)
        raise
    told.published.append(review_id)
