"""The supervisor's small servers: read-only views of the monitor, and Alertmanager's webhook."""

import json
import re
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from forge.stack import http
from forge.stack.ports import LOOPBACK

MAX_BODY_BYTES = 1 << 20
QUERIES = r"/api/v1/(query|query_range|series|labels|format_query)"
# Whole paths that are let through, by method. Anything not named here is refused.
PROMETHEUS = {
    "GET": QUERIES + r"|/api/v1/(label/\w+/values|alerts|rules|targets|metadata|status/buildinfo)"
    r"|/-/(ready|healthy)",
    "POST": QUERIES,
}
ALERTMANAGER = {"GET": r"/api/v2/(alerts|alerts/groups|silences|receivers)|/-/(ready|healthy)"}

Answer = Callable[[str, str, bytes], http.HttpReply]


def read_only(send: Answer, allowed: dict[str, str]) -> Answer:
    def answer(method: str, target: str, body: bytes) -> http.HttpReply:
        if method not in allowed or not re.fullmatch(allowed[method], target.partition("?")[0]):
            return _text(403, "This endpoint is read-only: it serves the query and alert APIs.")
        try:
            return send(method, target, body)
        except OSError as error:
            return _text(502, f"The server behind this endpoint does not answer: {error}")

    return answer


def reads_series(target: str) -> bool:
    return bool(re.fullmatch(rf"{QUERIES}|/api/v1/label/.*", target.partition("?")[0]))


def forward_to(port: int) -> Answer:
    return lambda method, target, body: http.request(port, target, method, body, http.FORM, 30)


def webhook(paged: Callable[[list[dict[str, Any]]], None]) -> Answer:
    def answer(method: str, target: str, body: bytes) -> http.HttpReply:
        try:
            alerts = [alert for alert in json.loads(body)["alerts"] if alert["status"] == "firing"]
        except (ValueError, KeyError, TypeError):
            return _text(400, "Not an Alertmanager notification.")
        paged(alerts)
        return _text(200, "Noted.")

    return answer


def serve(port: int, answer: Answer) -> ThreadingHTTPServer:
    class Handler(BaseHTTPRequestHandler):
        timeout = 30

        def handle_any(self) -> None:
            length = self.headers.get("Content-Length", "0")
            if not length.isdecimal() or int(length) > MAX_BODY_BYTES:
                reply = _text(413, f"A body may hold up to {MAX_BODY_BYTES} bytes.")
            else:
                reply = answer(self.command, self.path, self.rfile.read(int(length)))
            self.send_response(reply.status)
            self.send_header("Content-Type", reply.content_type)
            self.send_header("Content-Length", str(len(reply.body)))
            self.end_headers()
            self.wfile.write(reply.body)

        do_GET = do_POST = do_PUT = do_DELETE = handle_any

        def log_message(self, format: str, *args: Any) -> None:
            pass

    server = ThreadingHTTPServer((LOOPBACK, port), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


def _text(status: int, text: str) -> http.HttpReply:
    return http.HttpReply(status, f"{text}\n".encode(), "text/plain")
