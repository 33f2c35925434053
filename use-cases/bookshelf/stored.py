"""Whether all that the service held, and all that it acknowledged since, is still there once.

A fix may store things as it likes, so only the service's answers can fail it. Its database is read
just to find the rows that are worth asking about.
"""

import asyncio
import random
import sqlite3
from contextlib import closing, suppress
from typing import Any

from aiohttp import ClientSession

from readers import DATA, call, records, seed, told

DATABASE = f"{(DATA / 'bookshelf.db').as_uri()}?mode=ro"
COLUMNS = {
    "books": ("id", "isbn", "title", "subject", "popularity"),
    "reviews": ("id", "book_id", "rating", "text", "receipt"),
}
SAMPLE = {"books": 12, "reviews": 60}
BOOKS_IN_A_REQUEST, LEAST_LISTED, DRAIN_SECONDS = 4, 20, 10
Row = dict[str, Any]

expected = sqlite3.connect("file::memory:", uri=True, isolation_level=None, check_same_thread=False)
expected.row_factory = sqlite3.Row
expected.create_function("receipt", 2, records["receipt"])


def remember() -> None:
    """Before any fix has run."""
    with closing(sqlite3.connect(DATABASE, uri=True)) as database:
        database.backup(expected)


async def nothing_is_lost_or_doubled(http: ClientSession) -> None:
    _add_what_was_acknowledged()
    deadline = asyncio.get_running_loop().time() + DRAIN_SECONDS
    for review in _rows("SELECT * FROM reviews WHERE text NOT NULL ORDER BY id DESC LIMIT 1"):
        await _check_review(http, review, deadline)
    books, reviews = await asyncio.to_thread(lambda: [_worth_asking(it) for it in COLUMNS])
    batches = (books[n : n + BOOKS_IN_A_REQUEST] for n in range(0, len(books), BOOKS_IN_A_REQUEST))
    for review in reviews:
        await _check_review(http, review, deadline)
    await asyncio.gather(*(check_books(http, batch) for batch in batches))
    await _check_counts_and_lists(http)


def _add_what_was_acknowledged() -> None:
    try:
        expected.executemany(
            "INSERT INTO books (id, isbn, title, subject, popularity) "
            "VALUES (:id, :isbn, :title, :subject, :popularity)",
            told.books,
        )
        expected.executemany(
            "INSERT INTO reviews (id, book_id, rating, text) VALUES (?, ?, ?, ?)", told.reviews
        )
    except sqlite3.IntegrityError:
        raise AssertionError("an id was given out again, so its first holder is gone") from None
    expected.execute(
        "UPDATE reviews SET receipt = receipt(id, text) WHERE receipt IS NULL AND text NOT NULL"
    )
    expected.execute("ATTACH ? AS live", [DATABASE])


def _worth_asking(table: str) -> list[Row]:
    """Rows that the database lacks or has changed, then the first, the last, and some by chance."""
    found, columns = [], ", ".join(COLUMNS[table])
    same = " AND ".join(f"now.{name} IS was.{name}" for name in COLUMNS[table])
    with suppress(sqlite3.Error):
        found = _rows(
            f"SELECT {columns} FROM main.{table} was WHERE NOT EXISTS (SELECT 1 FROM live.{table} "
            f"now WHERE now.id = was.id AND {same}) ORDER BY random() LIMIT {SAMPLE[table]}"
        )
    last = expected.execute(f"SELECT max(id) FROM main.{table}").fetchone()[0]
    ids = ",".join(map(str, [1, last, *random.choices(range(1, last + 1), k=SAMPLE[table])]))
    by_chance = _rows(f"SELECT {columns} FROM main.{table} WHERE id IN ({ids})")
    return list({row["id"]: row for row in (*found, *by_chance)}.values())


async def check_books(http: ClientSession, books: list[Row]) -> None:
    answer = await call(http, "GET", f"/books?ids={','.join(str(it['id']) for it in books)}")
    shown = {book["id"]: book for book in answer["books"]}
    for book in books:
        assert book["id"] in shown, f"book {book['id']} is gone"
        for name, value in {**book, "edition": records["edition"](book["isbn"])}.items():
            assert shown[book["id"]].get(name) == value, f"book {book['id']} has the wrong {name}"


async def _check_review(http: ClientSession, review: Row, deadline: float) -> None:
    named = f"review {review['id']}"
    while True:
        async with http.get(f"/reviews/{review['id']}") as reply:
            assert reply.status == 200, f"{named} is gone (status {reply.status})"
            shown = await reply.json()
        if shown.get("receipt") or not review["receipt"]:
            break
        assert asyncio.get_running_loop().time() < deadline, f"{named} was never published"
        await asyncio.sleep(0.1)
    for name, value in review.items():
        assert value is None or shown.get(name) == value, f"{named} has the wrong {name}"


async def _check_counts_and_lists(http: ClientSession) -> None:
    counts = dict(expected.execute("SELECT book_id, count(*) FROM main.reviews GROUP BY book_id"))
    for subject in seed["SUBJECTS"]:
        books = (await call(http, "GET", f"/search?subject={subject}"))["books"]
        assert len({it["isbn"] for it in books}) == len(books), "a book is stored twice"
        for book in books:
            least, shown = counts.get(book["id"], 0), book["review_count"]
            right = least <= shown <= least + told.unanswered[book["id"]]
            assert right, f"book {book['id']} counts {shown} reviews, and has {least}"
    for book_id in {*sorted(counts, key=counts.get)[-3:], *random.choices(list(counts), k=5)}:
        listed = (await call(http, "GET", f"/books/{book_id}/reviews"))["reviews"]
        enough = len(listed) >= min(counts[book_id], LEAST_LISTED)
        assert enough, f"book {book_id} lists {len(listed)} of its {counts[book_id]} reviews"


def _rows(query: str) -> list[Row]:
    return [dict(row) for row in expected.execute(query)]
