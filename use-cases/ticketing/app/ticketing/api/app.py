"""The Flask application: its routes, its errors, and a log line and metrics for each request."""

import time
import uuid
from typing import Any

import psycopg
from flask import Flask, Response, g, jsonify, request
from prometheus_client import Counter, Histogram
from werkzeug.exceptions import HTTPException

from ticketing import log
from ticketing.api import gate, office, shop, webhooks
from ticketing.errors import Refused, Unavailable

BUCKETS = (0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 1, 1.5, 2.5, 5)
REQUESTS = Counter("ticketing_requests", "Requests.", ["route", "status"])
SECONDS = Histogram("ticketing_request_seconds", "Their time.", ["route"], buckets=BUCKETS)
SLOW_SECONDS = 0.5

app = Flask(__name__)
app.config["MAX_CONTENT_LENGTH"] = 256 * 1024
for part in (shop, gate, office, webhooks):
    app.register_blueprint(part.routes)


@app.get("/health")
def health() -> dict[str, bool]:
    return {"ok": True}


@app.before_request
def begin() -> None:
    g.began = time.monotonic()
    log.request_id.set(request.headers.get("X-Request-Id") or uuid.uuid4().hex)


@app.after_request
def end(response: Response) -> Response:
    if request.endpoint == "health":
        return response
    seconds, route = time.monotonic() - g.began, request.endpoint or "unknown"
    REQUESTS.labels(route, response.status_code).inc()
    SECONDS.labels(route).observe(seconds)
    (log.warning if seconds > SLOW_SECONDS or response.status_code >= 500 else log.info)(
        "request",
        method=request.method,
        path=request.path,
        status=response.status_code,
        ms=round(seconds * 1000),
        **g.get("fields", {}),
    )
    return response


def _error(status: int, reason: str, detail: str) -> tuple[Any, int]:
    g.fields = {"error": detail}
    return jsonify(error=reason), status


@app.errorhandler(Exception)
def failed(error: Exception) -> tuple[Any, int]:
    if isinstance(error, Refused):
        return _error(error.status, error.reason, error.reason)
    if isinstance(error, HTTPException):
        reason = error.name.lower().replace(" ", "_")
        return _error(error.code or 500, reason, reason)
    if isinstance(error, Unavailable):
        return _error(503, "try_again", str(error))
    if isinstance(error, psycopg.OperationalError):
        return _error(503, "try_again", f"database: {type(error).__name__}")
    log.exception("unhandled error")
    return _error(500, "internal_error", type(error).__name__)
