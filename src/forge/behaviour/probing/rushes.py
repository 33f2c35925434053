"""The parts of a visit that send several requests at once."""

import re
import time
from collections import Counter
from collections.abc import Sequence

from forge.behaviour.content import leaves, named, value_of
from forge.behaviour.exchange import Answer, Request
from forge.behaviour.probing.visitor import TWICE, Visitor

MOST_READS, TIMES = 16, 4
MOST_JOURNEYS, RACES = 30, 6
A_TIME = re.compile(r"\d:\d\d|^\d+\.\d|^\d{10,}$")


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


async def race_writes(visitor: Visitor) -> Counter[tuple[str, str]]:
    """By route and place: how often writes that came together got what only one does alone.

    That is a value, such as a seat. With no place, it is to be taken at all.
    """
    first = {(it.step, it.route): it.answer for it in visitor.seen if it.of_a_journey and it.wrote}
    twice = {
        it.route: (first[it.step, it.route], it.answer)
        for it in visitor.seen
        if it.probe.variant == TWICE and (it.step, it.route) in first and not it.answer.fails
    }
    visitor.begin("race")
    visitor.races, deadline = {it: [] for it in twice}, time.monotonic() + visitor.orders.timeout
    for _ in range(MOST_JOURNEYS * visitor.orders.confined):
        if any(len(it) < RACES for it in visitor.races.values()) and time.monotonic() < deadline:
            await visitor.journey()
    races, visitor.races, visitor.fresh = visitor.races, {}, []
    found = Counter[tuple[str, str]]()
    for route, (once, again) in twice.items():
        for taken in ([it for it in own if it.accepts] for own in races[route]):
            found.update((route, it) for it in _given_twice(once, again, taken))
    return found


def _given_twice(once: Answer, again: Answer, taken: Sequence[Answer]) -> set[str]:
    if again.refuses or again.body == once.body:
        # One that answers a repeat as it did the first may accept them all.
        return {""} if len(taken if again.refuses else {it.body for it in taken}) > 1 else set()
    shared = {place for place, _ in _values(once) & _values(again)}
    given = Counter(it for own in taken for it in _values(own))
    unshared = {place for place, _ in _values(once)} - shared
    return {place for (place, _), count in given.items() if count > 1 and place in unshared}


def _values(answer: Answer) -> set[tuple[str, object]]:
    """Without times, which writes that come together may well share."""
    own = leaves(value_of(answer.body, answer.headers))
    return {(named(at), it) for at, it in own if not A_TIME.search(str(it))}
