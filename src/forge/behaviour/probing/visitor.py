"""One visit to one revision: its seeded journeys, what was sent, and what was answered."""

import asyncio
import re
import time
from collections import Counter
from collections.abc import Iterable, Sequence

import aiohttp
from yarl import URL

from forge.behaviour.exchange import (
    AFTER_OUTAGE,
    OUTAGE,
    STEPS,
    Answer,
    Exchange,
    Oddness,
    Probe,
    Request,
)
from forge.behaviour.probing.client import Client, answer_of, request_of
from forge.behaviour.probing.journeys import SeededJourneys
from forge.behaviour.probing.orders import Orders
from forge.behaviour.probing.routes import Routes
from forge.behaviour.probing.shapes import commonest, shape_of
from forge.behaviour.probing.variants import LOGIN, Variants
from forge.stack.load.generator import KEEP_ALIVE_SECONDS

MOST_ROUTES = 60
# Of one route's reads, so many shapes are probed.
READ_SHAPES = 3
TWICE = "all of it sent a second time"
NO_SUCH_ROUTE = (404, 405)
# Of the answers on one route, in one part.
MOST_BYTES = 1 << 22
ENDS_SOMETHING = re.compile(
    r"(?i)log_?-?o(?:ut|ff)|sign_?-?out|delete|remove|revoke|shutdown|reset"
)


class Visitor:
    def __init__(self, orders: Orders) -> None:
        self.orders, self.address = orders, URL(orders.url)
        self._journeys = SeededJourneys(orders)
        self.client = Client(self.address, orders.timeout)
        self.routes = Routes(orders.declared)
        # With those of its OpenAPI document, once that has been read.
        self.declared = [*orders.declared]
        self.variants = Variants(self.routes, orders.words)
        self._http = aiohttp.ClientSession(
            orders.url,
            connector=aiohttp.TCPConnector(keepalive_timeout=KEEP_ALIVE_SECONDS),
            cookie_jar=aiohttp.CookieJar(unsafe=True),
            timeout=aiohttp.ClientTimeout(),
            middlewares=(self._overhear,),
        )
        self.seen: list[Exchange] = []
        self.fresh: list[Exchange] = []
        self._numbers: Counter[tuple[str, str, str]] = Counter()
        self._bytes: Counter[tuple[str, int]] = Counter()
        self._writes: Counter[int] = Counter()
        self.turn, self.step, self._settled = "", 0, False
        # The writes that are to be probed when a journey next makes them, by route and shape.
        self.awaited: set[tuple[str, str]] = set()
        self.oddness = Oddness.USUAL
        # What discovery found, and left for later since it may change something.
        self.postponed: list[Request] = []
        self.uncached: list[Request] = []
        self.warm: list[Request] = []
        # By route: the answers to each of the journeys' writes that was sent thrice at once.
        self.races: dict[str, list[list[Answer]]] = {}

    async def journeys(self, count: int, seconds: float) -> list[bool]:
        """After the journey's `setup`. Whether each went well."""
        self.begin("setup")
        await self._journeys.set_up(self._http, self.step)
        went, deadline = list[bool](), time.monotonic() + seconds
        while len(went) < count and time.monotonic() < deadline:
            went.append(await self.journey())
            await asyncio.sleep(self.orders.pause)
        self.routes.learn(it.request.path for it in self.fresh)
        for it in self.fresh:
            self.variants.learn(it.request, it.answer)
        return went

    async def timed_journeys(self, count: int, seconds: float) -> tuple[list[bool], float]:
        began = time.monotonic()
        return await self.journeys(count, seconds), time.monotonic() - began

    async def more_journeys(self, count: int) -> int:
        """As many as fit in a part's time, with no record of them."""
        made, deadline = 0, time.monotonic() + self.orders.seconds
        while made < count and time.monotonic() < deadline:
            await self.journey()
            made, self.fresh = made + 1, []
        return made

    def collect(self) -> list[Exchange]:
        taken = []
        for it in self.fresh:
            route = it.route or self.routes.of(it.request)
            self._numbers[counted := (it.turn, route, it.probe.variant)] += 1
            self._bytes[route, it.step // STEPS] += len(it.answer.body)
            if self._bytes[route, it.step // STEPS] > MOST_BYTES:
                it = it._replace(answer=it.answer._replace(body=b"", whole=False))
            taken.append(it._replace(route=route, number=self._numbers[counted]))
        self.fresh = []
        self.seen += taken
        return taken

    def begin(self, turn: str, settled: bool = False) -> None:
        self.step = (self.step // STEPS + 1) * STEPS
        self.turn, self._settled = turn + f" {self.step}" * (turn == "setup"), settled

    async def vary(self, reads: Sequence[Request]) -> None:
        await self.send(it for read in reads for it in self.variants.of(read) if not it.odd)

    async def journey(self) -> bool:
        self.step += 1
        self.turn = f"journey {self.step}"
        # Probes are sent within it.
        seconds = self.orders.timeout + self.orders.seconds * bool(self.awaited)
        return await self._journeys.make(self._http, self.step, seconds)

    async def _overhear(
        self, sent: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        if sent.url.origin() != self.address.origin() or "Upgrade" in sent.headers:
            return await send(sent)
        request = await request_of(sent)
        if request.writes:
            self._writes[self.step] += 1
            if (self.step, self._writes[self.step] - 1) in self.orders.withheld:
                raise aiohttp.ClientConnectionError
        if probed := self.awaited and self.awaited & {(self.routes.of(request), shape_of(request))}:
            self.awaited = self.awaited - probed
            await self.probe_write(request, itself=False)
        # In the order of asking, whichever is answered first.
        self.fresh.append(Exchange(self.turn, Probe(request), Answer(0), self.step))
        at, fresh = len(self.fresh) - 1, self.fresh
        began, races = time.monotonic(), self.races and self.races.get(self.routes.of(request))
        if isinstance(races, list):
            reply, copies = await asyncio.gather(send(sent), self.client.send_all([request] * 2))
        else:
            reply = await send(sent)
        answer = await answer_of(reply, put_back=True)
        fresh[at] = fresh[at]._replace(answer=answer, seconds=time.monotonic() - began)
        if isinstance(races, list):
            races.append([answer, *copies])
        if probed and self.oddness is Oddness.WRONG:
            await self.send([Probe(request, TWICE)], ["probe"])
        return reply

    async def probe_write(self, request: Request, itself: bool) -> None:
        """Wrong logins go first, while the write is still to be made."""
        wanted = {self.oddness, *[Oddness.USUAL] * itself}
        probes = [it for it in self.variants.of(request) if it.oddness in wanted]
        avoided = self.orders.avoided
        probes = [it for it in probes if (self.routes.of(it.request), it.variant) not in avoided]
        logins = [it for it in probes if LOGIN in it.variant]
        route = self.routes.of(request)
        for probe in (*logins, *[Probe(request)] * itself):
            (made,) = await self.send([probe], ["probe"])
            if not probe.variant and made.answer.status in NO_SUCH_ROUTE:
                self.postponed = [it for it in self.postponed if it != request]
                return
        # Of a guess that is refused as it is, only one with less in it may be taken.
        works = any(it.wrote and it.route == route for it in (*self.seen, *self.fresh))
        for probe in (it for it in probes if it not in logins):
            if works or probe.variant.startswith("nothing"):
                await self.send([probe], ["probe"])

    async def send(self, probes: Iterable[Probe], turns: Sequence[str] = ()) -> list[Exchange]:
        listed = list(probes)
        answers = await self.client.send_all([it.request for it in listed])
        made = [
            Exchange(turn, probe, answer, self.step, self._settled, self.routes.of(probe.request))
            for turn, probe, answer in zip(
                turns or [self.turn] * len(listed), listed, answers, strict=True
            )
        ]
        self.fresh += made
        return made

    def by_route(self, writes: bool) -> list[Request]:
        """The latest requests that each route accepted as they were, or else turned away."""
        plain = (it for it in (*self.seen, *self.fresh) if not it.probe.variant)
        plain = (it for it in plain if it.turn not in (OUTAGE, AFTER_OUTAGE))
        real = [it for it in plain if it.answer.accepts or it.answer.status in (400, 401, 403)]
        own = (it for it in real if it.request.writes == writes and "again" not in it.turn)
        accepted = {it.route for it in real if it.answer.accepts}
        best = [it for it in own if it.answer.accepts or it.route not in accepted]
        return list(commonest(best, READ_SHAPES).values())[:MOST_ROUTES]
