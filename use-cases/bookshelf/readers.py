"""What readers know and were told, which the journey and the audits share."""

import os
import runpy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from aiohttp import ClientSession

HERE = Path(__file__).parent
seed = runpy.run_path(str(HERE / "app/bookshelf/seed.py"))
records = runpy.run_path(str(HERE / "upstream/records.py"))
Book = dict[str, Any]


class Review(NamedTuple):
    id: int
    book_id: int
    rating: int
    text: str


class Start(NamedTuple):
    """How many reviews had been acknowledged, and seen published, when the service started."""

    reviews: int
    published: int


@dataclass
class Told:
    featured: list[Book] = field(default_factory=list)
    reviews: list[Review] = field(default_factory=list)
    published: list[int] = field(default_factory=list)
    prices: set[tuple[str, str]] = field(default_factory=set)
    starts: list[Start] = field(default_factory=list)


told = Told()


async def call(http: ClientSession, method: str, path: str, body: Any = None) -> Any:
    async with http.request(method, path, json=body) as reply:
        assert reply.status == (200 if method == "GET" else 201), f"status {reply.status}"
        return await reply.json()


async def open_book(http: ClientSession, book: Book) -> Book:
    shown = await call(http, "GET", f"/books/{book['id']}")
    assert shown.get("title") == book["title"], "a book has the wrong title"
    assert shown.get("edition") == records["edition"](book["isbn"]), "a book has the wrong edition"
    if shown.get("cents") is not None:
        told.prices.add((book["isbn"], str(shown["cents"])))
    return shown


async def add_book(http: ClientSession, number: int, subject: str, popularity: int) -> Book:
    book = {"isbn": f"979{number:010}", "title": f"Almanac {number}", "subject": subject}
    book["popularity"] = popularity
    book["id"] = (await call(http, "POST", "/books", book))["id"]
    return book


async def add_review(http: ClientSession, book_id: int, rating: int, text: str) -> Review:
    added = await call(http, "POST", f"/books/{book_id}/reviews", {"rating": rating, "text": text})
    told.reviews.append(review := Review(added["id"], book_id, rating, text))
    return review


async def ask_book_metadata(action: str) -> Any:
    async with ClientSession(os.environ["METADATA_URL"]) as metadata:
        return await call(metadata, "GET", records["admin_path"](action))
