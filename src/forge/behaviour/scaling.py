"""Whether a route gets slower as users add data, where the good revision's does not."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import permutations
from statistics import correlation, median

from forge.behaviour.difference import Difference, Kind
from forge.behaviour.exchange import Exchange
from forge.behaviour.visit import Visit

SAMPLES = 30
# A route is looked into from this growth on, in rounds of more journeys. It fails from the second.
DOUBTED, SLOWER = 1.25, 2
MORE_JOURNEYS = 150, 500, 600, 600
# The good revision's growth is taken to be at least this, and a fix may have so many times it.
LEAST_GROWTH, TIMES = 0.03, 3
# The least rank correlation of a route's time with its journey's number.
STEADY = 0.35
# A route, and another that its time is measured by, so that the machine's pace drops out.
Pair = tuple[str, str]


def slowdowns(visit: Visit, good: Sequence[Exchange]) -> Iterator[Difference]:
    first, usual = _ratios(visit.exchanges), _growth(_ratios(good))
    doubted = {
        pair: growth
        for pair, growth in _growth(first).items()
        if pair in usual and growth >= DOUBTED * max(usual[pair], 1) and _rises(first[pair])
    }
    made = at_first = len({it.step for it in visit.exchanges if it.turn.startswith("journey")})
    for count in (it for it in MORE_JOURNEYS if doubted):
        visit.aside("warm_up")
        made += visit.do("more_journeys", count)
        later = _ratios(visit.aside("journeys", 2 * SAMPLES, 10))
        now = {it: median(later[it]) / median(first[it][:SAMPLES]) for it in doubted if later[it]}
        doubted = {pair: it for pair, it in now.items() if it > doubted[pair]}
        for pair, growth in doubted.items():
            allowed = 1 + TIMES * max(usual[pair] - 1, LEAST_GROWTH) * made / at_first
            if growth >= max(SLOWER, allowed):
                said = (
                    f"{pair[0]} takes {growth:.1f} times as long after {made:,} journeys as at "
                    "first, and the good revision's time does not grow so"
                )
                yield Difference(Kind(pair[0], "slows down"), said)
                return


def _rises(ratios: Sequence[float]) -> bool:
    """Steadily, as chance seldom does."""
    by_size = sorted(range(len(ratios)), key=ratios.__getitem__)
    return correlation(range(len(ratios)), by_size) >= STEADY


def _growth(ratios: dict[Pair, list[float]]) -> dict[Pair, float]:
    many = {pair: own for pair, own in ratios.items() if len(own) >= 3 * SAMPLES}
    return {pair: median(it[-SAMPLES:]) / median(it[:SAMPLES]) for pair, it in many.items()}


def _ratios(exchanges: Sequence[Exchange]) -> defaultdict[Pair, list[float]]:
    """One for each journey that took both routes."""
    journeys = defaultdict[int, dict[str, float]](dict)
    for it in exchanges:
        if it.turn.startswith("journey") and it.seconds and it.answer.accepts:
            journeys[it.step][it.route] = it.seconds
    found = defaultdict[Pair, list[float]](list)
    for seconds in journeys.values():
        for route, other in permutations(seconds, 2):
            found[route, other].append(seconds[route] / seconds[other])
    return found
