"""Readers' reviews. The outbox publishes them later."""

from typing import Any

from sqlalchemy import insert, select

from bookshelf import metrics
from bookshelf.db import engine, reviews

LATEST = 20


def add(book_id: int, rating: int, text: str | None) -> int:
    review = {"book_id": book_id, "rating": rating, "text": text}
    with engine.begin() as connection:
        review_id = connection.execute(insert(reviews), review).lastrowid
    metrics.REVIEWS_ACCEPTED.inc()
    return review_id


def latest(book_id: int) -> list[dict[str, Any]]:
    query = select(reviews).where(reviews.c.book_id == book_id).order_by(reviews.c.id.desc())
    with engine.connect() as connection:
        return [row._asdict() for row in connection.execute(query.limit(LATEST))]


def find(review_id: int) -> dict[str, Any] | None:
    with engine.connect() as connection:
        row = connection.execute(select(reviews).where(reviews.c.id == review_id)).first()
    return row._asdict() if row else None
