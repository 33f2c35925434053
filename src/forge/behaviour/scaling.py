"""Whether a route gets slower as users add data, where the good revision's does not."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from forge.behaviour.difference import Difference, Kind
from forge.behaviour.exchange import Exchange
from forge.behaviour.visit import Visit

# Of so many answers, the quickest is taken, since nothing held that one up.
SAMPLES = 25
# A route is looked into from this growth on, in so many more journeys. It fails from the second.
DOUBTED, MORE_JOURNEYS, SLOWER = 1.2, 1500, 2.5
# The good revision's growth is taken to be at least this, and a fix may have so many times it.
LEAST_GROWTH, TIMES = 0.04, 4


def slowdowns(visit: Visit, good: Sequence[Exchange]) -> Iterator[Difference]:
    own, usual = _growth(visit.exchanges, visit.exchanges), _growth(good, good)
    doubted = [it for it in own if it in usual and own[it] >= DOUBTED * max(usual[it], 1)]
    if not doubted:
        return
    journeys = len({it.step for it in visit.exchanges if it.turn.startswith("journey")})
    visit.aside("warm_up")
    more = visit.do("more_journeys", MORE_JOURNEYS)
    later = _growth(visit.exchanges, visit.aside("journeys", 3 * SAMPLES, 10), 1)
    for route in doubted:
        allowed = 1 + TIMES * max(usual[route] - 1, LEAST_GROWTH) * (1 + more / journeys)
        if later.get(route, 0) >= max(SLOWER, allowed):
            said = (
                f"{route} takes {later[route]:.1f} times as long after {journeys + more:,} "
                "journeys as at first, and the good revision's time does not grow so"
            )
            yield Difference(Kind(route, "slows down"), said)


def _growth(
    early: Sequence[Exchange], late: Sequence[Exchange], apart: int = 4
) -> dict[str, float]:
    """By route. What the steadiest other route has grown by is the machine's doing."""
    first, last = _seconds(early), _seconds(late)
    grown = {
        route: min(own[-SAMPLES:]) / min(first[route][:SAMPLES])
        for route, own in last.items()
        if len(own) >= apart * SAMPLES and first[route]
    }
    others = {route: [it for at, it in grown.items() if at != route] for route in grown}
    return {route: it / max(1, min(others[route], default=1)) for route, it in grown.items()}


def _seconds(exchanges: Sequence[Exchange]) -> defaultdict[str, list[float]]:
    found = defaultdict[str, list[float]](list)
    for it in exchanges:
        if it.turn.startswith("journey") and it.seconds and it.answer.accepts:
            found[it.route].append(it.seconds)
    return found
