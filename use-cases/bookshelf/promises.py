"""What book-metadata has had of the service during the whole run."""

import asyncio
from collections import Counter

from aiohttp import ClientSession

from readers import Review, ask_book_metadata, call, records, told

# The README's three seconds are held to by the journeys. This only ends the wait.
PUBLISH_SECONDS = 10


async def the_quota_was_kept() -> None:
    refused = (await ask_book_metadata("received"))[-1]["refused"]
    assert not refused, f"book-metadata refused {refused} calls since the restart, for its quota"


async def published(http: ClientSession, review: Review) -> None:
    for _ in range(10 * PUBLISH_SECONDS):
        if receipt := (await call(http, "GET", f"/reviews/{review.id}"))["receipt"]:
            assert receipt == records["receipt"](review.id, review.text), "a receipt is wrong"
            return
        await asyncio.sleep(0.1)
    raise AssertionError(f"a new review was not published within {PUBLISH_SECONDS} s")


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
