"""The parts of a visit that send the inputs which the source looks up, and no journey sends."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice, product
from typing import Any
from urllib.parse import urlencode

from forge.behaviour.content import fields_of, leaves, value_of
from forge.behaviour.exchange import CREDENTIAL, GUESS, Answer, Exchange, Oddness, Probe, Request
from forge.behaviour.probing.backdoors import RESERVED
from forge.behaviour.probing.tour import NAMING
from forge.behaviour.probing.variants import PAGING, UNUSUAL
from forge.behaviour.probing.visitor import Visitor

MOST_READS, MOST_NAMES, MOST_HEEDED, MOST_NEW, MOST_IDS = 10, 16, 16, 6, 12
# A route, and a query parameter that changes its answer.
Heeded = list[tuple[str, str]]


async def probe_queries(visitor: Visitor, names: Sequence[str], known: Heeded | None) -> Heeded:
    """Each name on each route, and then likely values where the good revision heeds it."""
    visitor.begin("queries")
    names = [it for it in names if not CREDENTIAL.match(it)][:MOST_NAMES]
    plain, heeded = await _reads(visitor) if names else {}, Heeded()
    for route, read in plain.items():
        tries = [(it, own) for it in names for own in (UNUSUAL, "1" if it in PAGING else "true")]
        made = await visitor.send(
            Probe(_with(read.request, *it), f"{it[1].strip()} for {it[0]}", Oddness.NONSENSE)
            for it in tries
        )
        changed = (it for it, own in zip(tries, made, strict=True) if _size(own) != _size(read))
        heeded += dict.fromkeys((route, name) for name, _ in changed)
    heeded = heeded[:MOST_HEEDED] if known is None else known
    await visitor.send(
        Probe(_with(plain[route].request, name, value), f"{GUESS} of {how} for {name}")
        for route, name in heeded
        if route in plain
        for how, value in _likely(name, plain[route], visitor)
    )
    return heeded


async def probe_new_inputs(
    visitor: Visitor, parameters: Sequence[str], headers: Sequence[str]
) -> list[tuple[Request, Answer]]:
    """Those that only this revision looks up, with whatever may name another user."""
    own_reads = (it for it in visitor.seen if it.of_a_journey and not it.request.writes)
    # What a probe has written again under another login is no longer one user's.
    probed = {it.step for it in visitor.seen if it.probe.variant}
    latest = {
        it.route: it.request for it in own_reads if it.answer.accepts and it.step not in probed
    }
    reads = list[Request]()
    for read in islice(latest.values(), MOST_READS):
        users = (it.request.credentials for it in reversed(visitor.seen) if it.of_a_journey)
        own = read.credentials
        others = (it for it in users if it != own and it.keys() == own.keys())
        reads += (
            read,
            *(read._replace(headers={**read.headers, **it}) for it in islice(others, 1)),
        )
    of_setup = (it for it in visitor.seen if it.turn.startswith("setup"))
    bodies = [
        (fields_of(it.request), value_of(it.answer.body, it.answer.headers)) for it in of_setup
    ]
    told = (it for own in bodies for body in own for it in leaves(body))
    ids = (it for at, it in told if at and it and re.search("name|mail|user", str(at[-1])))
    given = (it for at, it in leaves([it[1] for it in bodies]) if NAMING.search(str(at[-1])))
    values = dict.fromkeys(map(str, ("true", 1, 2, 3, 4, *islice(ids, MOST_IDS), *given)))
    asked = list[Request]()
    for read, value in product(reads, islice(values, 2 * MOST_IDS)):
        asked += (_with(read, name, value) for name in parameters[:MOST_NEW])
        free = (it for it in headers[:MOST_NEW] if not it.startswith(RESERVED))
        asked += (read._replace(headers={name: value, **read.headers}) for name in free)
    return list(zip(asked, await visitor.client.send_all(asked), strict=True))


async def _reads(visitor: Visitor) -> dict[str, Exchange]:
    """One of each route, the journeys' own first. Only those that give a list can show a filter."""
    own = [it for it in visitor.seen if it.answer.status == 200 and not it.request.writes]
    usual = {it.route: it.request for it in own if it.of_a_journey}
    found = {
        it.route: it.request
        for it in own
        if it.turn == "discovery" and b"[" in it.answer.body
        if "json" in it.answer.headers.get("content-type", "")
    }
    made = await visitor.send(map(Probe, [*(usual | found | usual).values()][:MOST_READS]))
    return {it.route: it for it in made if it.answer.accepts}


def _likely(name: str, read: Exchange, visitor: Visitor) -> Iterator[tuple[str, Any]]:
    if name in PAGING:
        yield from ((str(it), it) for it in (1, 7, 1000))
        return
    # What users sent is the same for every revision.
    sent = {it for own in visitor.variants.seen.values() for it in own}
    shown = list(leaves(value_of(read.answer.body, read.answer.headers)))
    texts = {str(at[-1]): it for at, it in shown if at and isinstance(it, str) and it in sent}
    for field, text in islice(texts.items(), 3):
        yield f"a whole {field}", text
        yield f"part of a {field} in other case", text[1:-1].swapcase()
    for at, it in islice((it for it in shown if it[0][-1:] == (name,)), 1):
        yield f"a {at[-1]} that it shows", it
    fields = dict.fromkeys(at[-1] for at, _ in shown if at and isinstance(at[-1], str))
    if re.search("sort|order|field", name):
        yield from ((it, it) for it in (*islice(fields, 4), "asc", "desc"))
    yield from ((it, it) for it in ("true", "false", "1", "2", "nobody's word", "%"))


def _with(read: Request, name: str, value: Any) -> Request:
    more = "&?"["?" not in read.target] + urlencode({name: value})
    return read._replace(target=read.target + more)


def _size(exchange: Exchange) -> tuple[int, int]:
    return exchange.answer.status, len(exchange.answer.body)
