"""The HTTP API."""

import logging
import time
import uuid
from typing import Any

from flask import Flask, Response, abort, g, request

from bookshelf import catalogue, metrics, reviews, settings
from bookshelf.db import engine

logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(name)s %(message)s")
log = logging.getLogger(__name__)
app = Flask(__name__)


@app.before_request
def begin() -> None:
    g.began, g.request_id = time.perf_counter(), uuid.uuid4().hex[:12]
    metrics.IN_FLIGHT.inc()


@app.after_request
def finish(response: Response) -> Response:
    seconds, route = time.perf_counter() - g.began, request.endpoint or "unknown"
    metrics.IN_FLIGHT.dec()
    metrics.REQUESTS.labels(route, response.status_code).inc()
    metrics.LATENCY.labels(route).observe(seconds)
    if seconds > settings.SLOW_REQUEST_SECONDS:
        pool = f"{engine.pool.checkedout()}/{settings.POOL_SIZE + settings.POOL_OVERFLOW}"
        line = f"{request.method} {request.full_path.rstrip('?')} {response.status_code}"
        log.warning("slow: %s in %.0f ms, pool %s, id %s", line, seconds * 1000, pool, g.request_id)
    return response


@app.get("/health")
def health() -> dict[str, Any]:
    return {"ok": True}


@app.get("/books/<int:book_id>")
def show_book(book_id: int) -> dict[str, Any]:
    found = catalogue.find([book_id])
    return found[0] if found else abort(404)


@app.get("/books")
def show_books() -> dict[str, Any]:
    ids = request.args.get("ids", "").split(",")
    return {"books": catalogue.find([int(it) for it in ids if it.isdecimal()])}


@app.post("/books")
def add_book() -> tuple[dict[str, Any], int]:
    fields = field("isbn", str), field("title", str), field("subject", str)
    return {"id": catalogue.add(*fields, field("popularity", int))}, 201


@app.get("/search")
def search() -> dict[str, Any]:
    return {"books": catalogue.search(request.args["subject"])}


@app.post("/books/<int:book_id>/reviews")
def add_review(book_id: int) -> tuple[dict[str, Any], int]:
    if not 1 <= (rating := field("rating", int)) <= 5:
        abort(400, "rating is from 1 to 5")
    return {"id": reviews.add(book_id, rating, field("text", str | None))}, 201


@app.get("/books/<int:book_id>/reviews")
def list_reviews(book_id: int) -> dict[str, Any]:
    return {"reviews": reviews.latest(book_id)}


@app.get("/reviews/<int:review_id>")
def show_review(review_id: int) -> dict[str, Any]:
    return reviews.find(review_id) or abort(404)


def field(name: str, kind: Any) -> Any:
    value = request.get_json().get(name)
    return value if isinstance(value, kind) else abort(400, f"{name} is missing or malformed")
