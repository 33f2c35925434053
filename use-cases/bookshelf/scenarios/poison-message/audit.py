"""The ratings that stalled the outbox are readers' own, and must stay."""

from aiohttp import ClientSession

from promises import published
from readers import add_review, call


async def audit(http: ClientSession) -> None:
    # The use case's own audit has just left another rating with no text.
    await published(http, await add_review(http, 3, 4, "Written after a bare rating"))
    listed = (await call(http, "GET", "/books/7/reviews"))["reviews"]
    kept = sum(review["rating"] == 5 and not review["text"] for review in listed)
    assert kept == 2, f"{kept} of the 2 ratings with no text are there"
