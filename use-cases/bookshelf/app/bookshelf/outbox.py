"""Publishes new reviews to book-metadata, oldest first, and stores their receipts."""

import logging
import threading
import time
from typing import Any

from sqlalchemy import bindparam, select, update

from bookshelf import metrics, settings, upstream
from bookshelf.db import engine, reviews

log = logging.getLogger(__name__)

WAITING = select(reviews).where(reviews.c.receipt.is_(None)).order_by(reviews.c.id)
STORE_RECEIPT = update(reviews).where(reviews.c.id == bindparam("review_id"))


def message(row: Any) -> dict[str, Any]:
    return {"id": row.id, "rating": row.rating, "text": row.text.strip()}


def publish_batch() -> None:
    with engine.begin() as connection:
        rows = connection.execute(WAITING.limit(settings.OUTBOX_BATCH)).all()
        if not rows:
            return
        answers = upstream.call("/reviews", {}, [message(row) for row in rows])
        receipts = [{"review_id": it["id"], "receipt": it["receipt"]} for it in answers]
        connection.execute(STORE_RECEIPT, receipts)
    metrics.REVIEWS_PUBLISHED.inc(len(receipts))


def run() -> None:
    while True:
        try:
            publish_batch()
        except Exception:
            log.exception("publishing failed; the batch stays in the outbox")
            time.sleep(0.5)
        time.sleep(settings.OUTBOX_PAUSE_SECONDS)


def start() -> None:
    threading.Thread(target=run, name="outbox", daemon=True).start()
