"""Pass rates and their differences, with 95% intervals. Pure arithmetic on counts."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from statistics import NormalDist, fmean, variance
from typing import NamedTuple

LEVEL = 0.95
MOST_SCENARIOS = 1000
Z = NormalDist().inv_cdf((1 + LEVEL) / 2)


class Count(NamedTuple):
    passed: int
    runs: int

    @property
    def rate(self) -> float:
        return self.passed / self.runs


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def pass_rate(count: Count) -> Estimate:
    """Wilson's score interval."""
    passed, runs = count
    centre = (passed + Z**2 / 2) / (runs + Z**2)
    half = Z * math.sqrt(passed * (runs - passed) / runs + Z**2 / 4) / (runs + Z**2)
    return Estimate(count.rate, max(0, centre - half), min(1, centre + half))


def pass_at(count: Count, k: int) -> float:
    """The chance that at least one of k runs passes, without bias."""
    return 1 - pass_all(Count(count.runs - count.passed, count.runs), k)


def pass_all(count: Count, k: int) -> float:
    """The chance that all of k runs pass, without bias."""
    return math.comb(count.passed, k) / math.comb(count.runs, k)


def difference(pairs: Sequence[tuple[Count, Count]]) -> Estimate:
    """The mean over scenarios of the first responder's pass rate less the second's.

    Runs of one scenario stand or fall together, so the scenario is the unit: a paired t interval.
    """
    if len(pairs) == 1:
        return _newcombe(*pairs[0])
    mean, half = fmean(_gaps(pairs)), _half_width(pairs, len(pairs))
    return Estimate(mean, max(-1, mean - half), min(1, mean + half))


def scenarios_needed(pairs: Sequence[tuple[Count, Count]]) -> int | None:
    """How many scenarios like these would tell the two apart. None if over MOST_SCENARIOS."""
    gap, counts = abs(fmean(_gaps(pairs))), range(len(pairs) + 1, MOST_SCENARIOS + 1)
    at = bisect_left(counts, True, key=lambda count: _half_width(pairs, count) < gap)
    return counts[at] if at < len(counts) else None


def _gaps(pairs: Sequence[tuple[Count, Count]]) -> list[float]:
    return [first.rate - second.rate for first, second in pairs]


def _half_width(pairs: Sequence[tuple[Count, Count]], scenarios: int) -> float:
    # A few scenarios can agree by chance, and their spread alone would then claim certainty.
    floor = sum(map(_sampling_variance, zip(*pairs, strict=True))) * len(pairs)
    return t_quantile(scenarios - 1) * math.sqrt(max(variance(_gaps(pairs)), floor) / scenarios)


def t_quantile(freedom: int) -> float:
    """The t that holds 95% between its two signs."""
    low, high = 0.0, math.pi / 2
    for _ in range(60):
        angle = (low + high) / 2
        low, high = (angle, high) if _t_between(angle, freedom) < LEVEL else (low, angle)
    return math.sqrt(freedom) * math.tan(low)


def _t_between(angle: float, freedom: int) -> float:
    """P(|T| < sqrt(freedom) tan(angle)), which is a finite series for whole degrees of freedom."""
    odd = freedom % 2
    term, series = math.cos(angle) if odd else 1.0, 0.0
    for power in range(odd, freedom - 1, 2):
        series += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    series *= math.sin(angle)
    return (angle + series) * 2 / math.pi if odd else series


def _sampling_variance(counts: Sequence[Count]) -> float:
    """Of a mean of pass rates, from the runs alone, with one pass and one failure added."""
    runs = sum(count.runs for count in counts) + 2
    # The two added runs are shared out, so that they weigh the same with any number of scenarios.
    share = 1 / len(counts)
    rates = [(count.passed + share) / (count.runs + 2 * share) for count in counts]
    return fmean(rate * (1 - rate) for rate in rates) / runs


def _newcombe(first: Count, second: Count) -> Estimate:
    """Newcombe's interval for two independent rates, from the Wilson interval of each."""
    a, b = pass_rate(first), pass_rate(second)
    gap = a.value - b.value
    below = math.hypot(a.value - a.low, b.high - b.value)
    return Estimate(gap, gap - below, gap + math.hypot(a.high - a.value, b.value - b.low))
