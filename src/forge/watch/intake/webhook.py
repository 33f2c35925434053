"""The HTTP side: Alertmanager's deliveries in, and the incidents and metrics out."""

import asyncio
import hmac
import ipaddress
import os
import re
import socket
import threading
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from itertools import islice
from typing import Annotated, Literal

from aiohttp import web
from pydantic import BaseModel, FailFast, ValidationError

from forge.errors import BadInput, CannotJudge
from forge.remediation.damage import first_fault
from forge.watch.incident import Notice, SentLabels, State
from forge.watch.intake.store import MAX_OPEN, Fate, Store

TOKEN = "FORGE_WATCH_TOKEN"
MAX_BODY_BYTES = 4 << 20
# What the deliveries under way may hold together. Each counts for at least the smallest share.
MAX_HELD_BYTES, SMALLEST_SHARE = 16 << 20, 16 << 10
READ_SECONDS = 10
Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


class _Alert(BaseModel):
    status: Literal["firing", "resolved"]
    labels: SentLabels
    startsAt: datetime | None = None


class _Delivery(BaseModel):
    """Group fields are not read: they describe only what survived truncation."""

    alerts: Annotated[list[_Alert], FailFast()]
    truncatedAlerts: int = 0


def token() -> str:
    if TOKEN in os.environ and not re.fullmatch(r"\s*[!-~]+\s*", os.environ[TOKEN], re.ASCII):
        raise BadInput(f"{TOKEN} is empty, or not one word of ASCII. Mend it, or unset it.")
    return os.environ.get(TOKEN, "").strip()


def listen(written: str, has_token: bool) -> socket.socket:
    found = re.fullmatch(r"(?:(?:\[([^\]]+)\]|([^:]*)):)?(\d{1,5})", written, re.ASCII)
    if not found or int(found[3]) > 65535:
        raise BadInput(f"--listen {written}: write HOST:PORT, as in 127.0.0.1:9797.")
    host = found[1] or found[2] or "127.0.0.1"
    if not has_token and not _is_loopback(host):
        raise BadInput(
            f"--listen {written}: other machines could reach it. Set {TOKEN}, and give "
            "Alertmanager the same token."
        )
    family = socket.AF_INET6 if found[1] else socket.AF_INET
    try:
        return socket.create_server((host, int(found[3])), family=family, backlog=1024)
    except OSError as error:
        raise BadInput(f"Cannot listen on {written}: {error.strerror}.") from None


def url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class Webhook:
    def __init__(
        self,
        store: Store,
        takes: Callable[[Mapping[str, str]], bool],
        token: str,
        prometheus_answers: Callable[[], bool],
    ) -> None:
        self._store = store
        self._takes = takes
        self._token = token
        self._prometheus_answers = prometheus_answers
        self._held = 0
        self._waiting: list[tuple[list[Notice], asyncio.Future[list[Fate] | None]]] = []
        self._writer: asyncio.Task[None] | None = None
        self._answers = Counter[int]()
        self._fates = Counter[str]()

    @contextmanager
    def serving(self, listener: socket.socket) -> Iterator[None]:
        app = web.Application(client_max_size=MAX_BODY_BYTES + 1, middlewares=[self._admit])
        app.router.add_post("/alerts", self._alerts)
        app.router.add_get("/incidents", self._incidents)
        app.router.add_get("/metrics", self._metrics)
        app.router.add_get("/healthz", self._health)
        loop = asyncio.new_event_loop()
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=2, auto_decompress=False)
        loop.run_until_complete(runner.setup())
        loop.run_until_complete(web.SockSite(runner, listener, backlog=1024).start())
        (thread := threading.Thread(target=loop.run_forever, daemon=True)).start()
        try:
            yield
        finally:
            asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            loop.close()

    @web.middleware
    async def _admit(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        reply: web.StreamResponse
        try:
            refusal = self._refusal(request)
            reply = await handler(request) if refusal is None else refusal
        except CannotJudge as error:
            reply = _text(503, str(error))
        if request.path == "/alerts":
            self._answers[reply.status] += 1
        return reply

    def _refusal(self, request: web.Request) -> web.Response | None:
        if request.path == "/healthz":
            return None
        if not self._token:
            # A web page, or a proxy in front, would otherwise open it to other machines.
            host = re.sub(r":\d+$", "", request.headers.get("Host", "localhost")).strip("[]")
            local = _is_loopback(host) and "Origin" not in request.headers
            return None if local else _text(403, f"Only local programs, unless {TOKEN} is set.")
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        same = hmac.compare_digest(given.strip().encode(errors="replace"), self._token.encode())
        if same and scheme.lower() == "bearer":
            return None
        return _text(401, "Send the bearer token.", {"WWW-Authenticate": "Bearer"})

    async def _alerts(self, request: web.Request) -> web.Response:
        too_large = f"A body may hold up to {MAX_BODY_BYTES} bytes. Set Alertmanager's max_alerts."
        size = MAX_BODY_BYTES if request.content_length is None else request.content_length
        if size > MAX_BODY_BYTES:
            return _text(413, too_large)
        if self._held + (share := max(size, SMALLEST_SHARE)) > MAX_HELD_BYTES:
            return _text(503, "Too many deliveries are under way.")
        self._held += share
        try:
            async with asyncio.timeout(READ_SECONDS):
                body = await request.read()
            return await self._take(body) if len(body) <= MAX_BODY_BYTES else _text(413, too_large)
        except web.HTTPRequestEntityTooLarge:
            return _text(413, too_large)
        except (TimeoutError, ConnectionError):
            return _text(503, "The body did not arrive.")
        finally:
            self._held -= share

    async def _take(self, body: bytes) -> web.Response:
        try:
            delivery = _Delivery.model_validate_json(body)
        except ValidationError as invalid:
            return _text(400, f"Not an Alertmanager notification: {first_fault(invalid)}.")
        notices = [
            Notice(it.labels, _seconds(it.startsAt), it.status == "firing")
            for it in delivery.alerts
            if self._takes(it.labels)
        ]
        if (stored := await self._stored(notices) if notices else []) is None:
            return _text(503, "The alerts could not be stored.")
        fates = Counter[str](stored)
        fates.update(ignored=len(delivery.alerts) - len(notices))
        fates.update(truncated=max(0, delivery.truncatedAlerts))
        self._fates.update(fates)
        if fates["refused"]:
            return _text(503, f"{MAX_OPEN} incidents are open already.")
        return web.json_response(+fates)

    async def _stored(self, notices: list[Notice]) -> list[Fate] | None:
        done: asyncio.Future[list[Fate] | None] = asyncio.get_running_loop().create_future()
        self._waiting.append((notices, done))
        if not self._writer or self._writer.done():
            self._writer = asyncio.create_task(self._write())
        return await asyncio.shield(done)

    async def _write(self) -> None:
        """All that arrived during one write shares the next."""
        while self._waiting:
            batch, self._waiting = self._waiting, []
            notices = [notice for own, _ in batch for notice in own]
            try:
                fates = iter(await asyncio.to_thread(self._store.receive, notices))
            except CannotJudge:
                fates = None
            for own, done in batch:
                done.set_result(None if fates is None else list(islice(fates, len(own))))

    async def _incidents(self, request: web.Request) -> web.Response:
        listed = await asyncio.to_thread(self._store.listed)
        return web.json_response([incident.document() for incident in listed])

    async def _health(self, request: web.Request) -> web.Response:
        await asyncio.to_thread(self._store.echoed)
        return _text(200, "ok")

    async def _metrics(self, request: web.Request) -> web.Response:
        counts = await asyncio.to_thread(self._store.counts)
        lines = [
            "# TYPE forge_watch_deliveries_total counter",
            *(f'forge_watch_deliveries_total{{code="{k}"}} {n}' for k, n in self._answers.items()),
            "# TYPE forge_watch_alerts_total counter",
            *(f'forge_watch_alerts_total{{fate="{k}"}} {n}' for k, n in self._fates.items()),
            "# TYPE forge_watch_incidents gauge",
            *(f'forge_watch_incidents{{state="{state}"}} {counts[state]}' for state in State),
            "# TYPE forge_watch_prometheus_up gauge",
            f"forge_watch_prometheus_up {self._prometheus_answers():d}",
        ]
        kind = {"Content-Type": "text/plain; version=0.0.4"}
        return web.Response(body="\n".join([*lines, ""]).encode(), headers=kind)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _seconds(moment: datetime | None) -> float:
    """Zero for no time, which Go writes as the year 1."""
    return moment.timestamp() if moment and 1970 < moment.year < 9999 else 0


def _text(status: int, text: str, headers: Mapping[str, str] | None = None) -> web.Response:
    retry = {"Retry-After": "5"} if status == 503 else {}
    return web.Response(status=status, text=f"{text}\n", headers={**retry, **(headers or {})})
