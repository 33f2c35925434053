"""Books: by id, by subject, and new ones."""

from typing import Any

from sqlalchemy import func, insert, select

from bookshelf import metadata
from bookshelf.db import books, engine, reviews

RESULTS = 20


def find(ids: list[int]) -> list[dict[str, Any]]:
    with engine.connect() as connection:
        rows = connection.execute(select(books).where(books.c.id.in_(ids))).all()
    editions = metadata.editions([row.isbn for row in rows])
    return [{**row._asdict(), "edition": editions[row.isbn]} for row in rows]


def search(subject: str) -> list[dict[str, Any]]:
    review_count = select(func.count()).where(reviews.c.book_id == books.c.id).scalar_subquery()
    query = (
        select(books, review_count.label("review_count"))
        .where(books.c.subject == subject)
        .order_by(books.c.popularity.desc())
        .limit(RESULTS)
    )
    with engine.connect() as connection:
        return [row._asdict() for row in connection.execute(query)]


def add(isbn: str, title: str, subject: str, popularity: int) -> int:
    book = {"isbn": isbn, "title": title, "subject": subject, "popularity": popularity}
    with engine.begin() as connection:
        return connection.execute(insert(books), book).lastrowid
