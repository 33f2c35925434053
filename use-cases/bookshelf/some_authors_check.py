"""The usual readers, of whom only some look for their receipt. So things can still get worse."""

import random

from aiohttp import ClientSession

import load
import promises
from readers import ask_book_metadata, told

CHECKING_SHARE = 0.4
setup = load.setup


async def journey(http: ClientSession, rng: random.Random) -> None:
    await load.visit(http, rng)
    if rng.random() < CHECKING_SHARE:
        await load.confirm_publication(http)


async def audit(http: ClientSession) -> None:
    """Once the other team has mended its service, every review must get through."""
    await ask_book_metadata("free-the-disk")
    for review in told.reviews:
        await promises.published(http, review)
    await load.audit(http)
