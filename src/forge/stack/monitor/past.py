"""A made-up day before a drill, from what the healthy revision did, and the drill joined to it."""

import math
import random
import re
from bisect import bisect
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, pairwise

from forge.stack.monitor.remote_write import STALE, Series

DAY = 86_400
# Back to each age, the seconds between two samples. A drill's rules take rates over 2 s.
SPACING = (25 * 3600, 140), (3 * 3600, 28), (11 * 60, 0.9)
# The load's daily swing, the hour in UTC of its peak, and its noise.
SWING, BUSIEST_HOUR, NOISE = 0.35, 15, 0.04
# When a service started that no change has restarted.
UNTOUCHED_SECONDS = 16.3 * DAY
CHANGES = "change_timestamp_seconds"
COUNTER = re.compile(r"_(total|bucket|sum)$|uptime|^pg_stat_database_(?!numbackends)")
START = re.compile(r"start_time|_created$")
Labels = Mapping[str, str]
Samples = Sequence[tuple[float, float]]


@dataclass(frozen=True)
class Deploy:
    """Or a change of settings, a restart, or any other entry of `ops history`."""

    t: float
    text: str
    commit: str | None = None
    # The one that it restarted. A commit restarts all of the workspace's.
    service: str | None = None


@dataclass(frozen=True)
class Story:
    # From when to when the healthy revision was seen to be well.
    healthy: tuple[float, float]
    # When the fault was in, and with it the restarts that no responder is to know of.
    arranged: float
    deploys: Sequence[Deploy]
    workspace: Collection[str]
    seed: int

    def starts(self, service: str) -> list[float]:
        own = (
            it.t
            for it in self.deploys
            if it.service == service or (it.commit and service in self.workspace)
        )
        return sorted([self.healthy[0] - UNTOUCHED_SECONDS, *own])

    def busy(self, t: float) -> float:
        """The load at that time, as a share of the drill's."""

        def level(at: float) -> float:
            return 1 + SWING * math.cos(2 * math.pi * (at / DAY - BUSIEST_HOUR / 24))

        return level(t) / level(self.healthy[0])


@dataclass
class Joint:
    """How one series goes on from its past."""

    # What its counter had reached by then.
    offset: float = 0
    # Its last real sample.
    t: float = 0
    value: float = 0
    ended: bool = True


@dataclass
class Past:
    story: Story
    _joints: dict[frozenset[tuple[str, str]], Joint] = field(default_factory=dict)
    _served: dict[str, list[float]] = field(default_factory=dict)
    _starts: dict[str, list[float]] = field(default_factory=dict)
    _sums: set[str] = field(default_factory=set)

    @cached_property
    def times(self) -> tuple[float, ...]:
        ages = [age for age, _ in SPACING] + [0]
        return tuple(
            round(self.story.healthy[0] - oldest + step * number, 3)
            for (oldest, step), youngest in zip(SPACING, ages[1:], strict=True)
            for number in range(int((oldest - youngest) / step) + 1)
        )

    def made_up(self, healthy: Sequence[tuple[Labels, Samples]]) -> Iterator[Series]:
        """The past of each series, from its samples while all was well."""
        self._sums = {labels["__name__"].removesuffix("_sum") for labels, _ in healthy}
        for labels, samples in healthy:
            if finite := [it for it in samples if math.isfinite(it[1])]:
                yield labels, self.times, self._values(labels, finite)

    def joined(self, real: Sequence[tuple[Labels, Samples]]) -> Iterator[Series]:
        """Real samples, each once, as they go on from that past."""
        for labels, samples in real:
            joint = self._joints.setdefault(frozenset(labels.items()), Joint())
            if new := list(self._continued(labels, joint, samples)):
                times, values = zip(*new, strict=True)
                yield labels, times, values

    def ended(self, current: Sequence[Labels], now: float) -> Iterator[Series]:
        """A mark for each series that Prometheus had no longer by `now`."""
        kept = {frozenset(it.items()) for it in current}
        for key, joint in self._joints.items():
            if key not in kept and not joint.ended and joint.t < now:
                joint.ended, joint.t = True, joint.t + 0.002
                yield dict(key), (joint.t,), [STALE]

    def changes(self, deploys: Sequence[Deploy], times: Sequence[float]) -> Iterator[Series]:
        """A series for each, from then on, whose value is its time."""
        for it in {it.text: it for it in deploys}.values():
            own = tuple(t for t in times if t >= it.t)
            yield {"__name__": CHANGES, "change": it.text}, own, [it.t] * len(own)

    def _values(self, labels: Labels, samples: Samples) -> Sequence[float]:
        (began, first), (ended, final), name = samples[0], samples[-1], labels["__name__"]
        joint = self._joints[frozenset(labels.items())] = Joint(0, began - 0.0005, first, False)
        if self._is_time(first, began):
            if START.search(name):
                return [self._started(labels, t) for t in self.times]
            return [t + first - began for t in self.times]
        if not self._counts(name) and len({it for _, it in samples}) > 1:
            return [samples[it % len(samples)][1] for it in self._turns]
        if final <= first:
            return [first] * len(self.times)
        pace, whole = (final - first) / (ended - began), first % 1 == final % 1 == 0
        served = self._seconds_of_load(labels.get("service", ""))
        if "uptime" in name:
            pace, served = 1, [t - self._started(labels, t) for t in self.times]
        values = [first + pace * it for it in served]
        joint.offset = values[-1] + pace * (began - self.times[-1]) - first
        if whole:
            joint.offset = math.ceil(joint.offset)
            return list(map(math.floor, values))
        return values

    def _continued(
        self, labels: Labels, joint: Joint, samples: Samples
    ) -> Iterator[tuple[float, float]]:
        name, well_until, arranged = labels["__name__"], self.story.healthy[1], self.story.arranged
        counts = self._counts(name)
        hidden = self._started(labels, arranged) < well_until
        for t, value in samples:
            if t <= joint.t or (hidden and name == "up" and well_until < t < arranged + 1):
                continue
            if counts and value < joint.value:
                unseen = hidden and joint.t < arranged
                joint.offset = joint.offset + joint.value if unseen else 0
            joint.t, joint.value, joint.ended = t, value, False
            if START.search(name) and self._is_time(value, t) and value <= arranged:
                value = self._started(labels, t)
            yield t, value + joint.offset

    def _counts(self, name: str) -> bool:
        summed = name.endswith("_count") and name.removesuffix("_count") in self._sums
        return summed or bool(COUNTER.search(name))

    def _started(self, labels: Labels, t: float) -> float:
        if (service := labels.get("service", "")) not in self._starts:
            self._starts[service] = self.story.starts(service)
        starts = self._starts[service]
        return starts[bisect(starts, t) - 1]

    @staticmethod
    def _is_time(value: float, t: float) -> bool:
        return abs(t - value) < DAY

    @cached_property
    def _turns(self) -> list[int]:
        """Which real sample a gauge repeats at each time. All choose alike, and so agree."""
        return random.Random(self.story.seed).choices(range(5040), k=len(self.times))

    def _seconds_of_load(self, service: str) -> list[float]:
        """At each time, how many seconds of the drill's load it had served since its start."""
        if service not in self._served:
            rng, busy = random.Random(self.story.seed), self.story.busy
            gains = (busy(b) * (b - a) * rng.gauss(1, NOISE) for a, b in pairwise(self.times))
            total, own = [0, *accumulate(gains)], []
            for t, so_far in zip(self.times, total, strict=True):
                at = bisect(self.times, start := self._started({"service": service}, t))
                own.append(so_far - total[at] + self.times[at] - start)
            self._served[service] = own
        return self._served[service]
