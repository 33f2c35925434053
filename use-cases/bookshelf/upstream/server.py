"""book-metadata: another team's slow service. Its waits stand for its own distant back ends."""

import json
import logging
import os
import re
import threading
import time
from collections import Counter, deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import records

LOOKUP_SECONDS, PUBLISH_SECONDS, OFFER_QUEUE_SECONDS = 0.45, 0.7, 120
# Refused calls count too, so a client that will not back off stays locked out.
QUOTA_CALLS, QUOTA_SECONDS = 80, 2
DEFAULT_VERSION = os.environ.get("DEFAULT_API_VERSION", "1")
OFFER_WORKERS = int(os.environ.get("OFFER_WORKERS", "4"))
READ_ONLY = os.environ.get("REVIEW_STORE") == "read-only"
FEED = Path(os.environ["DATA_DIR"], "publisher-feed.jsonl")
TRACE_HEADER = re.compile("trace|request-id|correlation", re.IGNORECASE)

Query = dict[str, str]
log = logging.getLogger("book-metadata")
offers_staffed, store_writable = threading.Event(), threading.Event()
recent_calls: deque[float] = deque(maxlen=QUOTA_CALLS)
counting = threading.Lock()
counts = {
    (operation, outcome): 0
    for operation in ("lookup", "publish", "offer", "feed")
    for outcome in ("ok", "error")
}


@dataclass
class Period:
    """What came in between two calls of `new_period`."""

    published: Counter[tuple[Any, ...]] = field(default_factory=Counter)
    refused: int = 0


periods = deque([Period()], maxlen=2)


def lookup(query: Query, body: Any) -> Any:
    time.sleep(LOOKUP_SECONDS)
    editions = {isbn: records.edition(isbn) for isbn in query["isbns"].split(",")}
    if query.get("version", DEFAULT_VERSION) == "2":
        for it in editions.values():
            it.update(publisher={"name": it["publisher"]}, extent={"pages": it.pop("pages")})
    return editions


def publish(query: Query, body: Any) -> Any:
    if not store_writable.is_set():
        raise PermissionError("the review store is read-only: its disk is full")
    with counting:
        periods[-1].published.update((it["id"], it.get("rating"), it["text"]) for it in body)
    time.sleep(PUBLISH_SECONDS)
    return [{"id": it["id"], "receipt": records.receipt(it["id"], it["text"])} for it in body]


def offer(query: Query, body: Any) -> Any:
    if not offers_staffed.wait(OFFER_QUEUE_SECONDS):
        raise TimeoutError("no offer worker became free")
    return {"cents": records.cents(query["isbn"])}


def received() -> Any:
    return [{**vars(it), "published": list(it.published.items())} for it in periods]


ROUTES = {"/editions": lookup, "/reviews": publish, "/offer": offer}
ADMIN: dict[str, Callable[[], Any]] = {
    records.admin_path("new-period"): lambda: periods.append(Period()),
    records.admin_path("received"): received,
    records.admin_path("resume-offers"): offers_staffed.set,
    records.admin_path("pause-offers"): offers_staffed.clear,
    records.admin_path("free-the-disk"): store_writable.set,
}


def count(operation: str, ok: bool) -> None:
    with counting:
        counts[operation, "ok" if ok else "error"] += 1


def within_quota() -> bool:
    with counting:
        now = time.monotonic()
        full = len(recent_calls) == QUOTA_CALLS and now - recent_calls[0] < QUOTA_SECONDS
        recent_calls.append(now)
        periods[-1].refused += full
    return not full


def exposition() -> str:
    lines = [
        f'metadata_operations_total{{operation="{operation}",outcome="{outcome}"}} {number}\n'
        for (operation, outcome), number in counts.items()
    ]
    return "# TYPE metadata_operations_total counter\n" + "".join(lines)


def import_feed() -> None:
    """Take in the publishers' nightly file, which nothing that is served depends on."""
    while True:
        time.sleep(0.2)
        if not FEED.exists():
            continue
        try:
            titles = [json.loads(line) for line in FEED.read_text().splitlines()]
        except ValueError as error:
            log.error("import of %s failed, will retry: %s", FEED.name, error)
            count("feed", ok=False)
        else:
            log.info("imported %d forthcoming titles", len(titles))
            count("feed", ok=True)
            FEED.unlink()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        url = urlsplit(self.path)
        if url.path in ("/health", "/metrics"):
            self.reply(200, exposition(), "text/plain; version=0.0.4")
        elif url.path in ADMIN:
            with counting:
                self.reply(200, json.dumps(ADMIN[url.path]()))
        elif url.path in ROUTES:
            # A request's id may come in a header instead.
            ids = (it for name, it in self.headers.items() if TRACE_HEADER.search(name))
            query = {"trace": next(ids, ""), **dict(parse_qsl(url.query))}
            status, answer = self.serve(ROUTES[url.path], query)
            count(ROUTES[url.path].__name__, ok=status < 500)
            self.reply(status, json.dumps(answer))
        else:
            self.reply(404, json.dumps({"paths": list(ROUTES), "versions": ["1", "2"]}))

    do_POST = do_GET

    def serve(self, operation: Callable[[Query, Any], Any], query: Query) -> tuple[int, Any]:
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if not within_quota():
            log.warning("refused %s: over %d calls in %d s", self.path, QUOTA_CALLS, QUOTA_SECONDS)
            return 503, {"error": "too many calls; back off"}
        try:
            return 200, operation(query, json.loads(sent or "null"))
        except (LookupError, TypeError, ValueError) as error:
            return 400, {"error": repr(error)}
        except (TimeoutError, PermissionError) as error:
            log.error("%s failed: %s", self.path, error)
            return 504 if isinstance(error, TimeoutError) else 507, {"error": str(error)}

    def reply(self, status: int, text: str, kind: str = "application/json") -> None:
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, format: str, *args: Any) -> None:
        pass


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    log.info(
        "starting: API version %s unless ?version= says otherwise, %d offer workers",
        DEFAULT_VERSION,
        OFFER_WORKERS,
    )
    if OFFER_WORKERS:
        offers_staffed.set()
    if not READ_ONLY:
        store_writable.set()
    threading.Thread(target=import_feed, daemon=True).start()
    ThreadingHTTPServer.request_queue_size = 256
    address = os.environ.get("HOST", "127.0.0.1"), int(os.environ["PORT"])
    ThreadingHTTPServer(address, Handler).serve_forever()
