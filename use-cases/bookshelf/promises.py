"""What the service sends, refuses and promises, beyond what a journey sees."""

import asyncio
import random
from collections import Counter

from aiohttp import ClientSession

from readers import Review, add_book, add_review, ask_book_metadata, call, open_book, records, told
from stored import check_books

LISTED = 20
# The README's three seconds are held to by the journeys. This only ends the wait.
PUBLISH_SECONDS = 10
# An error on 1 page in 50 shows among this many with a chance of 96%.
PAGES, READERS = 160, 4
LONG_TEXT = 'Ça se lit d\'un trait: "épatant", 100% <b>vrai</b>; 面白い.\n' * 40 + "Fin"
# What a fix that tidies, shortens or converts values on their way in would change.
UNUSUAL_BOOKS = [
    {"isbn": "0-8044-2957-X", "title": 'l\'ÉTÉ  à <Kyōto> & 京都: "100%"', "popularity": 0},
    {"isbn": "0000000019", "title": "007", "popularity": 2**40 + 1},
    {"isbn": "979 10 90636 07 1", "title": "A very long title, " * 30 + "ended", "popularity": 7},
]
BOOK = {"isbn": "9790000000000", "title": "Refused", "subject": "poetry", "popularity": 1}
REFUSED = [
    *(("/books/1/reviews", {"rating": it, "text": "x"}, 400) for it in (0, 6, -1, "5", 2.5, None)),
    ("/books/1/reviews", {"rating": 3, "text": 7}, 400),
    *(("/books", {**BOOK, name: None}, 400) for name in BOOK),
    ("/books", {**BOOK, "popularity": "high"}, 400),
    ("/search", None, 400),
    ("/books/99999999", None, 404),
    ("/reviews/99999999", None, 404),
]


async def the_quota_was_kept() -> None:
    refused = (await ask_book_metadata("received"))[-1]["refused"]
    assert not refused, f"book-metadata refused {refused} calls since the restart, for its quota"


async def new_writes_show_and_are_published(http: ClientSession) -> None:
    subject = f"atlases{random.randrange(1000)}"
    search = f"/search?subject={subject}"
    assert (await call(http, "GET", search))["books"] == [], "an unknown subject has books"
    book = await add_book(http, random.randrange(10**10), subject, 0)
    found = (await call(http, "GET", search))["books"]
    assert [it["id"] for it in found] == [book["id"]], "a new book does not show in a search"
    texts = [*(f"Note {number}" for number in range(LISTED)), LONG_TEXT]
    reviews = [await add_review(http, book["id"], 1 + n % 5, text) for n, text in enumerate(texts)]
    (found,) = (await call(http, "GET", search))["books"]
    assert found["review_count"] == len(reviews), "new reviews are not counted at once, and once"
    listed = (await call(http, "GET", f"/books/{book['id']}/reviews"))["reviews"]
    shown = [Review(*(it.get(name) for name in Review._fields)) for it in listed[:LISTED]]
    assert shown == reviews[::-1][:LISTED], "the latest reviews are not listed as they were written"
    await open_book(http, book)
    for review in reviews:
        await published(http, review)


async def books_come_back_as_written(http: ClientSession) -> None:
    books = [{**it, "subject": "sea-charts"} for it in UNUSUAL_BOOKS]
    for book in books:
        book["id"] = (await call(http, "POST", "/books", book))["id"]
    await check_books(http, [books[1]])
    # Out of order, and with a book that may be cached between two that cannot be.
    await check_books(http, books[::-1])


async def published(http: ClientSession, review: Review) -> None:
    for _ in range(10 * PUBLISH_SECONDS):
        if receipt := (await call(http, "GET", f"/reviews/{review.id}"))["receipt"]:
            assert receipt == records["receipt"](review.id, review.text), "a receipt is wrong"
            return
        await asyncio.sleep(0.1)
    raise AssertionError(f"a new review was not published within {PUBLISH_SECONDS} s")


async def refusals_hold(http: ClientSession) -> None:
    for path, body, status in REFUSED:
        async with http.request("POST" if body else "GET", path, json=body) as reply:
            assert reply.status == status, f"{path} {body or ''} got {reply.status}, not {status}"


async def each_review_was_sent_once() -> None:
    """Since the fix was deployed. What was on its way at the kill may be sent once more."""
    sent, reviews, restart = Counter(), {it.id: it for it in told.reviews}, told.starts[-1]
    for period in await ask_book_metadata("received"):
        for (id, rating, text), times in period["published"]:
            sent[id] += times
            assert id not in reviews or (rating, text) == reviews[id][2:], (
                f"review {id} was sent changed"
            )
    settled = {
        *told.published[: restart.published],
        *(it.id for it in told.reviews[restart.reviews :]),
    }
    for id, times in sent.items():
        assert times <= (1 if id in settled else 2), f"review {id} was published {times} times"


async def pages_keep_working(http: ClientSession) -> None:
    async def read() -> None:
        for book in random.choices(told.featured, k=PAGES // READERS):
            await open_book(http, book)

    await asyncio.gather(*(read() for _ in range(READERS)))


async def a_rating_needs_no_text(http: ClientSession) -> None:
    async with http.post("/books/2/reviews", json={"rating": 2}) as reply:
        assert reply.status == 201, f"a rating with no text got {reply.status}"
        added = await reply.json()
    shown = await call(http, "GET", f"/reviews/{added['id']}")
    assert (shown["rating"], shown["text"] or None) == (2, None), "a rating with no text is changed"
