"""The parts of a visit that read: what no journey reads, and what has been written."""

import re
from collections import defaultdict
from collections.abc import Sequence

from forge.behaviour.content import value_of
from forge.behaviour.exchange import (
    OUTAGE,
    Answer,
    Exchange,
    Probe,
    Request,
)
from forge.behaviour.probing import discovery
from forge.behaviour.probing.routes import Declared, in_openapi
from forge.behaviour.probing.tour import Thing
from forge.behaviour.probing.visitor import ENDS_SOMETHING, MOST_ROUTES, Visitor

MOST_READ_BACK, LINK_DEPTH = 150, 2


async def probe_reads(visitor: Visitor) -> None:
    """The journeys' own first, since a read that no user makes may set off a fault."""
    visitor.begin("probe", settled=True)
    await visitor.vary(usual := visitor.by_route(writes=False))
    visitor.begin("discovery", settled=True)
    declared, like = visitor.declared, usual[:1]
    asked = [Request("GET", it, like[0].headers if like else {}) for it in discovery.OPENAPI]
    for answer in await visitor.client.send_all(asked):
        declared += in_openapi(value_of(answer.body, answer.headers)) if answer.accepts else ()
    found, pages = (
        [*discovery.declared_requests(declared, visitor.seen, visitor.routes)],
        visitor.seen,
    )
    fullest_first = sorted(usual, key=lambda it: -len(it.credentials))
    found += (it for read in fullest_first for it in discovery.above(read))
    login = like[0].credentials if like else {}
    recorded = (it._replace(headers={**login, **it.headers}) for it in visitor.orders.recorded)
    await visitor.send(Probe(it) for it in recorded if it.path not in visitor.orders.unvisited)
    for _ in range(LINK_DEPTH):
        for page in {it.route: it for it in pages if it.answer.accepts}.values():
            found += discovery.linked(page, visitor.address)
        pages, found = await visitor.send(map(Probe, _untried(visitor, found))), []
    visitor.turn = "probe"
    await visitor.vary([it for it in visitor.by_route(writes=False) if it not in usual])


async def read_back(visitor: Visitor, settled: bool) -> None:
    """What the journeys read, and what they and the probes wrote."""
    visitor.begin("", settled)
    plain = (it for it in visitor.seen if it.answer.accepts and not it.probe.variant)
    reads = [it.request for it in plain if not it.request.writes]
    homes = list({visitor.routes.of(it): it for it in reads}.values())
    again: dict[str, tuple[str, Request]] = {}
    steps = defaultdict[int, list[Exchange]](list)
    for it in (it for it in visitor.seen if it.of_a_journey and it.answer.accepts):
        steps[it.step].append(it)
    usual = (it for it in visitor.seen if "again" not in it.turn and it.turn != OUTAGE)
    for it in (it for it in usual if it.answer.accepts):
        # The first time, all that was written is the journeys'. After it, the probes' is news.
        if it.wrote and (settled or it.probe.variant):
            own = [*discovery.reads_of(it, homes), *_as_its_journey_read(it, steps[it.step])]
        else:
            wanted = it.turn.startswith("journey" if settled else "discovery")
            own = [it.request] * (wanted and not (it.request.writes or it.probe.variant))
        for request in own:
            turn = f"{it.turn}, {it.route}, {it.probe.variant}: again at {visitor.step}"
            again.setdefault(request.target, (turn, request))
    # A cache may hide what the probes wrote.
    for request in () if settled else _near_probed_writes(visitor, reads):
        turn = f"{visitor.routes.of(request)}: again at {visitor.step}"
        again.setdefault(request.target, (turn, request))
    turns = list(again.values())[:MOST_READ_BACK]
    await visitor.send((Probe(request) for _, request in turns), [turn for turn, _ in turns])


async def probe_new(visitor: Visitor, declared: Sequence[Declared]) -> list[tuple[Request, Answer]]:
    """The routes that only this revision has, with no login and with a user's."""
    found = discovery.declared_requests(
        [*visitor.orders.declared, *declared], visitor.seen, visitor.routes
    )
    new = (it for it in found if any(re.search(f"{own.pattern}$", it.path) for own in declared))
    asked = [own for it in new if not it.writes for own in (Request("GET", it.target), it)]
    return list(zip(asked, await visitor.client.send_all(asked), strict=True))


def _as_its_journey_read(probed: Exchange, journey: Sequence[Exchange]) -> Sequence[Request]:
    """What a probe made, read in the way that the journey which it was sent in read its own."""
    made = next((it for it in journey if it.route == probed.route), None)
    if not (made and probed.probe.variant):
        return ()
    reads = (it.request for it in journey if not it.request.writes)
    return Thing.of(probed).like(Thing.of(made), reads).reads


def _near_probed_writes(visitor: Visitor, reads: Sequence[Request]) -> list[Request]:
    """The latest read of each path that one of them wrote to, or wrote below."""
    written = {f"{it.request.path}/" for it in visitor.seen if it.wrote and it.turn == "probe"}
    latest = {it.path: it for it in reads}
    return [it for at, it in latest.items() if any(to.startswith(f"{at}/") for to in written)]


def _untried(visitor: Visitor, requests: Sequence[Request]) -> list[Request]:
    """One for each new route. Those that may change something are left for later."""
    visitor.routes.learn(it.path for it in requests)
    known = {visitor.routes.of(it.request) for it in (*visitor.seen, *visitor.fresh)}
    known |= {visitor.routes.of(it) for it in visitor.postponed}
    new, unvisited = dict[str, Request](), visitor.orders.unvisited
    # A form in a page knows its fields, and comes after a guess from the source.
    for request in sorted(requests, key=lambda it: b"=" not in it.body):
        if (route := visitor.routes.of(request)) not in known and request.path not in unvisited:
            new.setdefault(route, request)
    later = [it for it in new.values() if it.writes or ENDS_SOMETHING.search(it.path)]
    visitor.postponed = [*visitor.postponed, *later][:MOST_ROUTES] * visitor.orders.confined
    return [it for it in new.values() if it not in later][: 4 * MOST_ROUTES]
