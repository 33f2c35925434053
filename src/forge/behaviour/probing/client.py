"""Sending a request just as it is, and keeping what matters of the answer."""

import asyncio
import re
import time
from collections.abc import Sequence
from contextlib import suppress

import aiohttp
from yarl import URL

from forge.behaviour.exchange import Answer, Request
from forge.stack.load.generator import KEEP_ALIVE_SECONDS

AT_ONCE = 8
LARGEST_BODY = 1 << 19
# All that unanswered requests may cost one visit. Past it, they get this share of their time.
MOST_WAITED_SECONDS, HURRIED = 20, 0.1
OF_THE_CONNECTION = ("host", "content-length", "transfer-encoding", "connection", "expect")
# What a browser acts on.
TELLING = re.compile(
    r"cache-control|content-(type|disposition|security-policy)|location"
    r"|strict-transport-security|x-(frame|content-type)-options|access-control-allow-(origin|credentials)"
)


class Client:
    def __init__(self, address: URL, timeout: float) -> None:
        self._address, self._timeout, self._waited = address, timeout, 0.0
        self._turns = asyncio.Semaphore(AT_ONCE)
        self._http = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(keepalive_timeout=KEEP_ALIVE_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(),
        )

    async def send_all(self, requests: Sequence[Request]) -> list[Answer]:
        return await asyncio.gather(*map(self._send, requests))

    async def _send(self, request: Request) -> Answer:
        path, _, query = request.target.partition("?")
        url = URL.build(
            scheme="http", authority=self._address.authority, path=path, query_string=query,
            encoded=True,
        )  # fmt: skip
        sent = {"headers": request.headers, "data": request.body or None, "allow_redirects": False}
        async with self._turns:
            began, hurried = time.monotonic(), self._waited > MOST_WAITED_SECONDS
            with suppress(aiohttp.ClientError, OSError, ValueError):
                async with (
                    asyncio.timeout(self._timeout * (HURRIED if hurried else 1)),
                    self._http.request(request.method, url, **sent) as reply,  # type: ignore[arg-type]
                ):
                    return await answer_of(reply, put_back=False)
            self._waited += time.monotonic() - began
            return Answer(0)


async def request_of(sent: aiohttp.ClientRequest) -> Request:
    headers = {name.lower(): it for name, it in sent.headers.items()}
    own = {name: it for name, it in headers.items() if name not in OF_THE_CONNECTION}
    body = await sent.body.as_bytes() if sent.body else b""
    return Request(sent.method, sent.url.raw_path_qs, own, body)


async def answer_of(reply: aiohttp.ClientResponse, put_back: bool) -> Answer:
    """A journey's answer is read whole, and `put_back` for the journey to read in its own way."""
    headers = {
        key.lower(): it for key, it in reply.headers.items() if TELLING.fullmatch(key.lower())
    }
    for name, cookie in reply.cookies.items():
        for flag in filter(cookie.get, ("httponly", "secure", "samesite")):
            headers[f"cookie {name} {flag}"] = str(cookie[flag])
    body = b""
    if put_back and reply.content_type != "text/event-stream":
        body = await reply.content.read()
        reply.content = aiohttp.StreamReader(reply.content._protocol, len(body) + 1)
        reply.content.feed_data(body)
        reply.content.feed_eof()
    elif reply.content_type != "text/event-stream":
        while len(body) < LARGEST_BODY and (more := await reply.content.readany()):
            body += more
    kept = len(body) < LARGEST_BODY
    return Answer(reply.status, headers, body if kept else b"", kept)
