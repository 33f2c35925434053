"""The parts of a visit that send several requests at once."""

import time
from collections.abc import Sequence

from forge.behaviour.exchange import Answer, Request
from forge.behaviour.probing.visitor import TWICE, Visitor

MOST_READS, TIMES = 16, 4
MOST_JOURNEYS, RACES = 30, 6


async def read_in_turn(
    visitor: Visitor, reads: Sequence[Request] = ()
) -> list[tuple[Request, Answer]]:
    """With none given, the journeys' latest, from each route in turn."""
    if not reads:
        routes: dict[str, dict[str, Request]] = {}
        for it in reversed(visitor.seen):
            if it.turn.startswith("journey") and it.answer.status == 200 and not it.request.writes:
                routes.setdefault(it.route, {})[repr(it.request)] = it.request
        ranked = (it for own in routes.values() for it in enumerate(own.values()))
        reads = [it for _, it in sorted(ranked, key=lambda it: it[0])][:MOST_READS]
    return [(it, (await visitor.client.send_all([it]))[0]) for it in reads]


async def read_in_a_rush(
    visitor: Visitor, reads: Sequence[Request]
) -> list[tuple[Request, Answer]]:
    """Each meets itself, and then the others."""
    asked = [it for it in reads for _ in range(TIMES // 2)] + [*reads] * (TIMES // 2)
    return list(zip(asked, await visitor.client.send_all(asked), strict=True))


async def race_writes(visitor: Visitor) -> dict[str, int]:
    """By route that takes a write only once: how often it took two that came together."""
    first = {(it.step, it.route): it.answer for it in visitor.seen if it.of_a_journey and it.wrote}
    again = {
        it.route: it.answer.refuses
        for it in visitor.seen
        if it.probe.variant == TWICE and (own := first.get((it.step, it.route)))
        if it.answer.refuses or (it.answer.accepts and it.answer.body == own.body)
    }
    visitor.begin("race")
    visitor.races, deadline = {it: [] for it in again}, time.monotonic() + visitor.orders.timeout
    for _ in range(MOST_JOURNEYS * visitor.orders.confined):
        if any(len(it) < RACES for it in visitor.races.values()) and time.monotonic() < deadline:
            await visitor.journey()
    races, visitor.races, visitor.fresh = visitor.races, {}, []
    taken = {
        route: [[it.body for it in own if it.accepts] for own in races[route]] for route in races
    }
    # One that answers a repeat as it did the first may accept them all.
    return {
        route: sum(len(it if again[route] else set(it)) > 1 for it in own)
        for route, own in taken.items()
        if own
    }
