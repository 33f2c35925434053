"""The parts of a visit that write in ways that no journey does."""

import time
from collections.abc import Sequence
from itertools import compress

from forge.behaviour.exchange import (
    AFTER_MANY,
    Oddness,
    Probe,
    Request,
)
from forge.behaviour.probing import backdoors
from forge.behaviour.probing.shapes import commonest
from forge.behaviour.probing.visitor import ENDS_SOMETHING, TWICE, Visitor

# The journeys in which the routes that write are waited for, to be probed.
MOST_HOSTS = 40
# Of one route's writes, so many shapes are probed.
SHAPES = 2
# More than the usual limits on a list. At so many paths.
MANY, MOST_FILLED = 105, 2


async def probe_writes(visitor: Visitor, oddness: Oddness) -> None:
    """Within further journeys, since a write may need a token or an id that is used once."""
    visitor.begin("probe")
    if oddness is not Oddness.USUAL and not visitor.orders.confined:
        return
    made = (it for it in visitor.seen if it.wrote and it.turn.startswith("journey"))
    visitor.awaited = set(commonest(made, SHAPES))
    visitor.oddness, deadline = oddness, time.monotonic() + visitor.orders.seconds
    for _ in range(MOST_HOSTS):
        if visitor.awaited and time.monotonic() < deadline:
            await visitor.journey()
    visitor.awaited = set()
    if oddness is Oddness.USUAL:
        return
    visitor.begin("probe")
    # A login in `setup`, or a sign-up that was refused since the user was there already.
    of_setup = (it for it in visitor.seen if it.request.writes and it.turn.startswith("setup"))
    apart = {it.route: it.request for it in of_setup}
    for request in (*visitor.postponed, *apart.values()):
        if not ENDS_SOMETHING.search(str(request)):
            await visitor.probe_write(request, itself=oddness is Oddness.WRONG)


async def try_backdoors(visitor: Visitor, words: Sequence[str]) -> list[tuple[Request, str]]:
    """Each request that one of these words lets in."""
    found = []
    for forged, own in backdoors.guarded(visitor.seen) if words else ():
        if visitor.orders.confined or not forged.request.writes:
            tries, sent = zip(*backdoors.attempts(forged.request, words), strict=True)
            answers = await visitor.client.send_all([forged.request, *sent])
            plain, *let_in = (
                backdoors.outcome(it) == backdoors.outcome(own.answer) for it in answers
            )
            found += [(forged.request, it) for it in compress(tries, let_in) if not plain][:1]
    return found


async def fill_lists(visitor: Visitor) -> None:
    """A list that has been given a limit is as it was until it is long."""
    visitor.begin(AFTER_MANY)
    read = {it.route[4:] for it in visitor.seen if it.answer.accepts and not it.request.writes}
    twice = (it for it in visitor.seen if it.probe.variant == TWICE and it.wrote)
    adding = {it.route: it.request for it in twice if it.route.removeprefix("POST ") in read}
    for write in list(adding.values())[:MOST_FILLED]:
        if all(it.accepts for it in await visitor.client.send_all([write] * MANY)):
            await visitor.send([Probe(Request("GET", write.path, write.credentials))])


async def probe_the_rest(visitor: Visitor) -> None:
    """What may leave the service useless: nonsense, and what deletes or logs out."""
    visitor.begin("probe")
    reads = visitor.by_route(writes=False)
    await visitor.send(it for read in reads for it in visitor.variants.of(read) if it.odd)
    await probe_writes(visitor, Oddness.NONSENSE)
    visitor.oddness = Oddness.WRONG
    for request in (it for it in visitor.postponed if ENDS_SOMETHING.search(str(it))):
        await visitor.probe_write(request, itself=True)
