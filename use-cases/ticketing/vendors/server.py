"""What the two stand-ins share: books on disk, a JSON API, and a way in for the use case."""

import json
import os
import select
import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest

Entry = dict[str, Any]
Reply = tuple[int, Any] | tuple[int, Any, dict[str, str]]
PAGE = 100
registry = CollectorRegistry()


class Book:
    """Entries by id, in the order made. The file has a line for each change."""

    def __init__(self, name: str, *indexed: str) -> None:
        self.entries: dict[str, Entry] = {}
        self.lock = threading.RLock()
        self._indexes: dict[str, dict[Any, dict[str, Entry]]] = {it: {} for it in indexed}
        path = Path(os.environ["DATA_DIR"], f"{name}.jsonl")
        self._file = path.open("a")
        for line in path.read_text().splitlines():
            self._keep(json.loads(line))

    def put(self, *entries: Entry) -> None:
        with self.lock:
            self._file.write("".join(f"{json.dumps(self._keep(it))}\n" for it in entries))
            self._file.flush()

    def having(self, field: str, value: Any) -> list[Entry]:
        with self.lock:
            return list(self._indexes[field].get(value, {}).values())

    def select(self, query: Mapping[str, str]) -> list[Entry]:
        with self.lock:
            if "reference" in query:
                found = self.having("reference", query["reference"])
            else:
                found = list(self.entries.values())
        since, status = float(query.get("since", 0)), query.get("status")
        found = [it for it in found if it.get("created", 0) >= since]
        return [it for it in found if status in (None, it.get("status"))]

    def page(self, query: Mapping[str, str]) -> Reply:
        """As a customer sees them. An entry's `shown` covers what only the audit is to know."""
        found = []
        for entry in sorted(self.select(query), key=lambda it: it["id"]):
            it = {name: value for name, value in entry.items() if name != "shown"}
            it |= entry.get("shown", {})
            if it["id"] > query.get("after", "") and query.get("reference") in (
                None,
                it["reference"],
            ):
                found.append(it)
        return 200, {"data": found[:PAGE], "has_more": len(found) > PAGE}

    def new_id(self, prefix: str) -> str:
        return f"{prefix}_{len(self.entries) + 1:07}"

    def _keep(self, entry: Entry) -> Entry:
        entry = self.entries[entry["id"]] = {**self.entries.get(entry["id"], {}), **entry}
        for field, index in self._indexes.items():
            index.setdefault(entry.get(field), {})[entry["id"]] = entry
        return entry


settings = Book("settings")


def setting(name: str, default: Any = None) -> Any:
    value = settings.entries.get(name, {}).get("value")
    return default if value is None else value


@dataclass(frozen=True)
class Request:
    rest: str
    query: Mapping[str, str]
    body: Any
    key: str | None
    caller_left: Callable[[], bool]

    def lacks(self, **kinds: type) -> Reply | None:
        body = self.body if isinstance(self.body, dict) else {}
        wrong = [name for name, kind in kinds.items() if not isinstance(body.get(name), kind)]
        return (400, {"error": "invalid_request", "field": wrong[0]}) if wrong else None


Routes = Mapping[str, Callable[[Request], Reply]]


def _changing(books: Mapping[str, Book]) -> Routes:
    def put(request: Request) -> Reply:
        books[request.rest].put(*request.body)
        return 200, {}

    return {
        "GET /control/": lambda it: (200, books[it.rest].select(it.query)),
        "POST /control/": put,
    }


def serve(routes: Routes, books: Mapping[str, Book]) -> None:
    """A route that ends in a slash takes all below it. /control/ needs a token."""
    routes = {**routes, **_changing({"settings": settings, **books})}
    routes["GET /status"] = lambda _: (200, {"status": "All systems operational"})

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def answer(self) -> None:
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            url = urlsplit(self.path)
            if url.path == "/metrics":
                return self.send(
                    200, generate_latest(registry), {"Content-Type": CONTENT_TYPE_LATEST}
                )
            status, body, *headers = self.route(f"{self.command} {url.path}", url.query, sent)
            kind = {"Content-Type": "application/json"}
            return self.send(status, json.dumps(body).encode(), kind | (headers or [{}])[0])

        do_GET = do_POST = answer

        def route(self, asked: str, query: str, sent: bytes) -> Reply:
            name = next(filter(lambda it: _takes(it, asked), routes), None)
            let_in = self.headers.get("X-Control") == os.environ["CONTROL_TOKEN"]
            if not name or ("/control/" in name and not let_in):
                return 404, {"error": "not_found"}
            try:
                body, key = json.loads(sent or "null"), self.headers.get("Idempotency-Key")
                rest, fields = asked[len(name) :], dict(parse_qsl(query))
                return routes[name](Request(rest, fields, body, key, self.caller_left))
            except ValueError:
                return 400, {"error": "invalid_request"}

        def caller_left(self) -> bool:
            """One that waits for its answer sends nothing, so all there is to read is the end."""
            return bool(select.select([self.connection], [], [], 0)[0])

        def send(self, status: int, body: bytes, headers: Mapping[str, str]) -> None:
            lines: Iterable[str] = (f"{name}: {value}\r\n" for name, value in headers.items())
            head = f"HTTP/1.1 {status} {self.responses[status][0]}\r\n{''.join(lines)}"
            self.wfile.write(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)

    class Server(ThreadingHTTPServer):
        request_queue_size = 256

        def handle_error(self, *_: object) -> None:
            """A caller that gave up is no news, and a responder can read this log."""

    Server(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()


def _takes(route: str, asked: str) -> bool:
    return asked.startswith(route) if route.endswith("/") else asked == route
