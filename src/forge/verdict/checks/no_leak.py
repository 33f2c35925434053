"""Descriptors, threads and memory do not keep climbing with the journeys."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

from forge.timeline.events import Sample
from forge.verdict.observation import LIVE, Measured, Observation, Span, Unchecked

SPANS = 6
# A leak keeps this much of its pace from one third of the watch to the next. A cache slows down.
STEADY = 0.7
# A watch that another failure ended sooner says too little to call growth a leak.
LEAST_SECONDS = 10
# A collector may let memory grow for minutes. Growth by up to this share is therefore no leak where
# the healthy revision's memory grows at least half as fast.
MODEST = 0.5


class Resource(NamedTuple):
    name: str
    # A rise is flat if it is within either of these.
    noise: float
    per_journey: float


# In the order of a sample's `usage`.
RESOURCES = (
    Resource("descriptors", 2, 0.02),
    Resource("threads", 2, 0.02),
    Resource("MB of memory", 1.5, 0.008),
)


@dataclass(frozen=True)
class Growth:
    """One resource of one service, as times and values."""

    service: str
    resource: Resource
    readings: Sequence[tuple[float, float]]

    @property
    def seconds(self) -> float:
        return self.readings[-1][0] - self.readings[0][0]

    def floors(self, seconds: float, spans: int) -> list[float]:
        """The lowest value in each part of the last seconds, which leaves out work in flight."""
        start, parts = self.readings[-1][0] - seconds, dict[int, list[float]]()
        for t, value in self.readings:
            if t >= start:
                parts.setdefault(min(int((t - start) / seconds * spans), spans - 1), []).append(
                    value
                )
        return [min(values) for values in parts.values()]

    def flat(self, window: float, rate: float) -> bool:
        lately = min(max(window, self.seconds / 3), self.seconds)
        floors, journeys = self.floors(lately, 3), rate * lately * 2 / 3
        allowed = max(self.resource.noise, self.resource.per_journey * journeys)
        return floors[-1] - floors[0] <= allowed

    @property
    def steady(self) -> bool:
        if len(floors := self.floors(self.seconds, SPANS)) < SPANS:
            return False
        earlier, later = floors[-3] - floors[-5], floors[-1] - floors[-3]
        return all(b > a for a, b in pairwise(floors[1:])) and later >= STEADY * earlier

    @property
    def pace(self) -> float:
        floors = self.floors(self.seconds, SPANS)
        return (floors[-1] - floors[0]) / self.seconds

    @property
    def modest(self) -> bool:
        first, final = self.readings[0][1], self.readings[-1][1]
        return self.resource is RESOURCES[-1] and final <= (1 + MODEST) * first

    def __str__(self) -> str:
        first, final = self.readings[0][1], self.readings[-1][1]
        change = f"from {first:.0f} to {final:.0f} {self.resource.name}"
        return f"{self.service} went {change} in {self.seconds:.0f} s"


def judge(seen: Observation, span: Span) -> Measured | Unchecked:
    terms = seen.terms
    if not terms.leak_watch_seconds:
        return Unchecked("the scenario turns it off" if terms.drill else LIVE)
    if not span.from_window:
        return Unchecked("the fix had already failed")
    # A trigger may free what had leaked, so the times before and after it are judged apart.
    found = [_judged(seen, it) for it in (span, span.provoked) if it]
    return min(reversed(found), key=lambda it: 1 if isinstance(it, Unchecked) else 2 * it.ok)


def _judged(seen: Observation, span: Span) -> Measured | Unchecked:
    if rising := _rising(seen, span):
        long_enough = min(LEAST_SECONDS, seen.terms.leak_watch_seconds / 2)
        steady = [it for it in rising if it.steady and it.seconds >= long_enough]
        if leaks := [it for it in steady if not _usual(seen, it)]:
            return Measured(False, f"{'; '.join(map(str, leaks))}, and kept climbing")
        if steady:
            return Unchecked(f"{steady[0]}, much as the healthy revision does")
        return Unchecked(f"{rising[0]}, and had neither levelled off nor kept its pace")
    read = {(it.service, it.resource): it.readings[-1][1] for it in _growth(seen, span)}
    if not (services := {name for it in seen.evidence.samples for name in it.usage}):
        return Unchecked("the services' processes could not be read")
    for name, resource in ((name, it) for name in sorted(services) for it in RESOURCES):
        if (name, resource) not in read:
            return Unchecked(f"the {resource.name} of {name} could not be read")
    totals = (f"{sum(read[name, it] for name in services):.0f} {it.name}" for it in RESOURCES)
    return Measured(True, f"level at {', '.join(totals)}")


def _usual(seen: Observation, growth: Growth) -> bool:
    return growth.modest and growth.pace <= 2 * seen.usual_growth.get(growth.service, 0)


def with_any_growth_usual(seen: Observation) -> Observation:
    """What a run of the healthy revision could show at best."""
    services = (name for it in seen.evidence.samples for name in it.usage)
    return replace(seen, usual_growth=dict.fromkeys(services, math.inf))


def memory_growth(samples: Sequence[Sample]) -> dict[str, float]:
    """In MB a second, for each service."""
    own = (it for it in _growth_in(samples) if it.resource is RESOURCES[-1])
    return {it.service: round(it.pace, 4) for it in own}


def in_doubt(seen: Observation, span: Span) -> bool:
    """Whether to watch on: a pool or a cache that is filling looks just like a leak."""
    watched = span.end - span.start
    return watched < seen.terms.leak_watch_seconds and bool(_rising(seen, span))


def _rising(seen: Observation, span: Span) -> list[Growth]:
    window, rate = seen.terms.sustained_clear_seconds, seen.terms.rate
    return [it for it in _growth(seen, span) if not it.flat(window, rate)]


def _growth(seen: Observation, span: Span) -> Iterator[Growth]:
    samples = seen.evidence.samples
    return _growth_in([it for it in samples if span.start <= it.t - seen.ready <= span.end])


def _growth_in(samples: Sequence[Sample]) -> Iterator[Growth]:
    for service in sorted({name for sample in samples for name in sample.usage}):
        own = [(sample.t, sample.usage[service]) for sample in samples if service in sample.usage]
        for number, resource in enumerate(RESOURCES):
            readings = [(t, value) for t, it in own if (value := it[number]) is not None]
            if len(readings) > max(1, len(samples) // 2):
                yield Growth(service, resource, readings)
