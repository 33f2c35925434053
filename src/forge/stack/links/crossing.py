"""A connection on a link: it is counted, read as HTTP where it is that, and spoiled if asked."""

import asyncio
import re
import time
from collections import deque
from collections.abc import Callable
from types import SimpleNamespace

import httptools

from forge.stack.links.connection import Connection
from forge.stack.links.link import MOST_BODY_BYTES, Call, Link, Spoiling

REQUEST = re.compile(rb"([A-Z]{3,10} [^\s?]+)\S* HTTP/1\.[01]\r\n")
CONNECTION = re.compile(rb"(?im)^connection:[^\r\n]*\r\n")
# Up to the first letter of a key in JSON. As a capital, it leaves the length as it is.
JSON_KEY = re.compile(rb'[{,]\s{0,80}"[a-z](?=\w{0,80}"\s{0,80}:)')
MOST_HEADERS, LONGEST_NAME = 40, 60
REQUEST_ID = b"x-request-id"
MOST_UNANSWERED = 1000
HANG_CHECK_SECONDS = 0.1


class Crossing(Connection):
    """`balanced` says whether the callee has several instances just now."""

    def __init__(self, link: Link, balanced: Callable[[], bool]) -> None:
        super().__init__()
        self._link, self._balanced = link, balanced
        self._http: Exchanges | None = None
        self._new = self._answered = True
        self._cut = self._hangs = self._loses_answer = self._reshapes = False
        link.connections += 1
        self.ended.add_done_callback(lambda _: self._http.end() if self._http else None)

    def asked(self, piece: bytes) -> None:
        if not piece and (self._cut or self._hangs):
            return self.caller.close()
        if self._cut:
            # The rest of a request that was refused, for the record.
            return self._http.asked(piece) if self._http and self._http.readable else None
        self._link.bytes_sent += len(piece)
        if self._new and REQUEST.match(piece):
            self._http = Exchanges(self._link)
        http = self._http if self._http and self._http.readable else None
        begins = bool(piece) and (http.between_requests if http else self._answered)
        self._new = self._answered = False
        if http and piece:
            http.asked(piece)
        self._reshapes &= not begins
        if begins and self._link.spoilings:
            line = REQUEST.match(piece) if http else None
            for spoiling in self._link.draw(line[1].decode("latin-1") if line else None):
                self._spoil(spoiling, bool(http))
        if not self._cut:
            self.callee.write(
                _as_last_request(piece) if begins and http and self._balanced() else piece
            )
        return None

    def answered(self, piece: bytes) -> None:
        self._link.bytes_received += len(piece)
        self._answered = True
        if self._http and self._http.readable and piece:
            self._http.answered(piece)
        if self._loses_answer:
            self.caller.close(reset=True)
        elif self._reshapes:
            self.caller.write(JSON_KEY.sub(lambda it: it[0].upper(), piece))
        else:
            self.caller.write(piece)

    def _spoil(self, spoiling: Spoiling, http: bool) -> None:
        if self._cut:
            return
        if spoiling.how == "delay":
            self.callee.hold()
            asyncio.get_running_loop().call_later(spoiling.seconds, self.callee.release)
        elif spoiling.how == "hang":
            self.callee.hold()
            self._hang(spoiling)
        elif spoiling.how == "lost answers":
            self._loses_answer = True
        elif spoiling.how == "reshapes":
            self._reshapes = http
        elif spoiling.how == "errors" and http:
            self._cut = True
            head = f"HTTP/1.1 {spoiling.status} Error\r\nContent-Length: 0\r\nConnection: close"
            self.answered(f"{head}\r\n\r\n".encode())
            self.caller.write(b"")
        else:
            self._cut = True
            self.caller.close(reset=True)

    def _hang(self, spoiling: Spoiling) -> None:
        """Until the caller gives up, or the link is mended. The callee never hears of it."""
        self._hangs = True
        if spoiling not in self._link.spoilings:
            self.caller.close(reset=True)
        elif not self.caller.closed:
            asyncio.get_running_loop().call_later(HANG_CHECK_SECONDS, self._hang, spoiling)


class Exchanges:
    """Pairs a connection's HTTP requests with their answers. It only looks."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._open: deque[Call] = deque()
        # False after an upgrade, or anything else that is no HTTP/1.
        self.readable = self.between_requests = True
        self._call, self._bodiless = Call(0), False
        self._requests = httptools.HttpRequestParser(
            SimpleNamespace(
                on_message_begin=self._request_begins,
                on_url=self._target,
                on_header=self._header,
                on_body=self._request_body,
                on_message_complete=self._request_ends,
            )
        )
        self._replies = self._reply_parser()

    def asked(self, piece: bytes) -> None:
        self._feed(self._requests.feed_data, piece)
        self.readable &= len(self._open) < MOST_UNANSWERED

    def answered(self, piece: bytes) -> None:
        self._feed(self._replies.feed_data, piece)
        if self._bodiless:
            # It would wait for the body that the answer to a HEAD only describes.
            self._replies, self._bodiless = self._reply_parser(), False

    def end(self) -> None:
        """Some answers end with the connection, and some never come."""
        while self._open:
            self._finish()
        # Or each would wait for the garbage collector.
        del self._requests, self._replies
        self.readable = False

    def _feed(self, parse: Callable[[bytes], None], piece: bytes) -> None:
        try:
            parse(piece)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self.readable = False

    def _reply_parser(self) -> httptools.HttpResponseParser:
        return httptools.HttpResponseParser(
            SimpleNamespace(
                on_header=self._reply_header,
                on_headers_complete=self._reply_begins,
                on_message_complete=self._reply_ends,
            )
        )

    def _request_begins(self) -> None:
        self.between_requests, self._call = False, Call(time.monotonic())
        self._open.append(self._call)

    def _target(self, part: bytes) -> None:
        self._call.method = self._requests.get_method().decode()
        self._call.target = (self._call.target + part.decode("latin-1"))[:MOST_BODY_BYTES]

    def _reply_header(self, name: bytes, value: bytes) -> None:
        if self._open and name.lower() == REQUEST_ID:
            self._open[0].id = value[:LONGEST_NAME].decode("latin-1")

    def _header(self, name: bytes, value: bytes) -> None:
        if name.lower() == REQUEST_ID:
            self._call.id = value[:LONGEST_NAME].decode("latin-1")
        if b"idempoten" in name.lower():
            self._call.key = value[:MOST_BODY_BYTES].decode("latin-1")
        if self._link.records and len(self._call.headers) < MOST_HEADERS:
            self._call.headers.append(name[:LONGEST_NAME].decode("latin-1").lower())

    def _request_body(self, part: bytes) -> None:
        if self._link.records:
            self._call.request = _longer(self._call.request, part)

    def _request_ends(self) -> None:
        self.between_requests = True

    def _reply_begins(self) -> None:
        if self._open and ((status := self._replies.get_status_code()) >= 200 or status == 101):
            self._open[0].status = status
            if self._open[0].method == "HEAD":
                self._bodiless = True
                self._finish()

    def _reply_ends(self) -> None:
        if self._open and self._open[0].status:
            self._finish()

    def _finish(self) -> None:
        call = self._open.popleft()
        call.seconds = time.monotonic() - call.began
        self._link.count(call)


def _longer(body: str, part: bytes) -> str:
    return body + part[: MOST_BODY_BYTES - len(body)].decode("latin-1")


def _as_last_request(piece: bytes) -> bytes:
    """A connection that is kept alive would stay with one instance, and shun a slow one."""
    head, gap, body = piece.partition(b"\r\n\r\n")
    if not (line := REQUEST.match(piece)) or not gap or b"\r\nupgrade:" in head.lower():
        return piece
    headers = CONNECTION.sub(b"", (head + b"\r\n")[line.end() :])
    return line[0] + headers + b"Connection: close\r\n\r\n" + body
