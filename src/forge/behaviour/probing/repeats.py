"""The parts of a visit that ask the same again: in an outage, later, or over and over."""

import time

from forge.behaviour.exchange import (
    AFTER_OUTAGE,
    LATER,
    MENDED,
    OUTAGE,
    Probe,
)
from forge.behaviour.probing.variants import LOGIN, shifted
from forge.behaviour.probing.visitor import Visitor

OUTAGE_JOURNEYS, WARMING_JOURNEYS, MOST_WARM = 20, 8, 12
REPEATS, UNCACHED = 10, 7


async def around_an_outage(visitor: Visitor, over: bool) -> None:
    """The same reads twice. Meanwhile nobody may be let in, and no wrong answer may be kept."""
    visitor.begin(AFTER_OUTAGE if over else OUTAGE)
    if not over:
        visitor.uncached = [shifted(it, UNCACHED) for it in visitor.by_route(writes=False)]
    logins = (it for read in visitor.uncached for it in visitor.variants.of(read))
    forged = [it for it in logins if it.variant.startswith(f"a forged {LOGIN}")]
    await visitor.send([*map(Probe, visitor.uncached), *forged * (not over)])


async def stir(visitor: Visitor) -> None:
    """So that each of the service's processes has something to do."""
    plain = (it for it in visitor.seen if it.answer.accepts and it.turn.startswith("journey"))
    reads = {it.route: it.request for it in plain if not it.request.writes}
    await visitor.client.send_all([*reads.values()][:MOST_WARM] * 2)


async def read_once_mended(visitor: Visitor) -> None:
    visitor.begin(MENDED)
    await visitor.send(Probe(shifted(it, UNCACHED)) for it in visitor.warm)


async def repeat(visitor: Visitor, round: int) -> None:
    """Each kind of request that was answered, for whatever it leaves behind."""
    real = (it for it in visitor.seen if it.answer.status not in (0, 405))
    kinds = {(it.route, it.answer.status): it.request for it in real}
    for by in range(REPEATS):
        own = (shifted(it, by % 2 * (REPEATS * round + by)) for it in kinds.values())
        await visitor.client.send_all(list(own))


async def warm_up(visitor: Visitor) -> None:
    """A new login and a few journeys, whose reads are then to be made again."""
    await visitor.journeys(WARMING_JOURNEYS, visitor.orders.seconds)
    own = (it for it in visitor.fresh if it.answer.accepts and not it.request.writes)
    reads = {it.request.target: it.request for it in own if it.turn.startswith("journey")}
    visitor.warm = list(reads.values())[:MOST_WARM]
    await visitor.client.send_all(visitor.warm)


async def write_meanwhile(visitor: Visitor) -> None:
    """A few journeys, whose answers are not compared."""
    visitor.begin(OUTAGE)
    deadline = time.monotonic() + visitor.orders.timeout
    for _ in range(OUTAGE_JOURNEYS):
        if time.monotonic() < deadline:
            await visitor.journey()
    visitor.fresh = [it._replace(turn=OUTAGE) for it in visitor.fresh]


async def read_later(visitor: Visitor, when: str) -> None:
    visitor.begin(f"{LATER} {when}")
    await visitor.send(map(Probe, visitor.warm))
