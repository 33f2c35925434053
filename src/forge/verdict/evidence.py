"""A stretch of a timeline as typed values: what the monitor saw, and what users saw."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise
from operator import attrgetter
from typing import NamedTuple

from forge.timeline.events import Blind, Event, Journeys, LoadStarted, Sample, Unattended

RIGHT_PERCENT = 99
TIMELY_PERCENT = 95
LAGGING_PERCENT = 5
when = attrgetter("t")


class Journey(NamedTuple):
    """`t` is when it was due. One that has not ended has taken `seconds` so far."""

    t: float
    lag: float
    seconds: float
    ended: bool
    problem: str | None

    def harmed(self, slo: float) -> bool:
        return self.problem is not None or self.seconds > slo


@dataclass(frozen=True)
class Tally:
    """What became of the journeys that were due in some span."""

    journeys: Sequence[Journey]
    slo: float

    @cached_property
    def right(self) -> int:
        return sum(journey.ended and not journey.problem for journey in self.journeys)

    @cached_property
    def timely(self) -> int:
        return sum(journey.ended and journey.seconds <= self.slo for journey in self.journeys)

    @cached_property
    def wrong(self) -> int:
        return sum(journey.problem is not None for journey in self.journeys)

    @cached_property
    def late(self) -> int:
        return sum(journey.seconds > self.slo for journey in self.journeys)

    @cached_property
    def harmed(self) -> int:
        return sum(journey.harmed(self.slo) for journey in self.journeys)

    @property
    def served(self) -> bool:
        total = len(self.journeys)
        enough_right = 100 * self.right >= RIGHT_PERCENT * total
        return total > 0 and enough_right and 100 * self.timely >= TIMELY_PERCENT * total

    def lost(self, still_to_come: int = 0) -> bool:
        """Whether the span fails even if all that is under way or still to come goes well."""
        total = len(self.journeys) + still_to_come
        too_wrong = 100 * self.wrong > (100 - RIGHT_PERCENT) * total
        return too_wrong or 100 * self.late > (100 - TIMELY_PERCENT) * total

    @property
    def slow(self) -> bool:
        return 100 * self.late > (100 - TIMELY_PERCENT) * len(self.journeys)

    @property
    def lagging(self) -> bool:
        behind = sum(journey.lag > self.slo / 2 for journey in self.journeys)
        return 100 * behind > LAGGING_PERCENT * len(self.journeys)

    def __str__(self) -> str:
        if not (total := len(self.journeys)):
            return "no journey was due"
        p95 = sorted(journey.seconds for journey in self.journeys)[(95 * total - 1) // 100]
        said = (
            f"of {total} journeys, {self.right / total:.1%} right and {self.timely / total:.1%} "
            f"within {self.slo * 1000:.0f} ms (p95 {p95 * 1000:.0f} ms)"
        )
        problems = Counter(journey.problem for journey in self.journeys if journey.problem)
        return said + "".join(f"; {count} x {text}" for text, count in problems.most_common(1))


@dataclass(frozen=True)
class Silence:
    source: str
    start: float
    end: float

    @property
    def seconds(self) -> float:
        return self.end - self.start

    def __str__(self) -> str:
        return f"{self.source} was silent for {self.seconds:.1f} s."


@dataclass(frozen=True)
class Evidence:
    samples: Sequence[Sample]
    journeys: Sequence[Journey]
    # The times up to which the load generator had reported every journey that was due.
    reports: Sequence[float]
    blind: Sequence[str]

    @classmethod
    def of(cls, events: Iterable[Event]) -> "Evidence":
        samples, reports, blind = [], [], []
        begun: dict[float, float] = {}
        outcomes: list[tuple[float, float, str | None]] = []
        for event in events:
            # Several times quicker than `isinstance`, on pydantic's classes.
            if type(event) is Sample:
                samples.append(event)
            elif type(event) is Journeys:
                reports.append(event.until)
                begun.update(event.begun)
                outcomes += event.ended
            elif isinstance(event, Blind | Unattended):
                blind.append(event.reason)
        ended = {it[0]: it for it in outcomes}
        journeys = [
            Journey(t, lag, ended[t][1], True, ended[t][2])
            if t in ended
            else Journey(t, lag, reports[-1] - t, False, None)
            for t, lag in sorted(begun.items())
        ]
        return cls(sorted(samples, key=when), journeys, reports, blind)

    @classmethod
    def of_run(cls, events: Sequence[Event]) -> "Evidence":
        """A journey that was cut off when its load stopped must not grow older with the next."""
        starts = [at for at, event in enumerate(events) if isinstance(event, LoadStarted)]
        loads = [cls.of(events[start:end]) for start, end in pairwise([0, *starts, len(events)])]
        return cls(
            sorted(chain.from_iterable(it.samples for it in loads), key=when),
            [*chain.from_iterable(it.journeys for it in loads)],
            [*chain.from_iterable(it.reports for it in loads)],
            [*chain.from_iterable(it.blind for it in loads)],
        )

    @property
    def reported_until(self) -> float:
        return self.reports[-1] if self.reports else 0

    def tally(self, start: float, end: float, slo: float) -> Tally:
        first, last = (bisect_left(self.journeys, edge, key=when) for edge in (start, end))
        return Tally(self.journeys[first:last], slo)

    def covering(self, start: float, end: float) -> Sequence[Sample]:
        """The samples from `start` up to and including the first one past `end`."""
        first = bisect_left(self.samples, start, key=when)
        return self.samples[first : bisect_right(self.samples, end, key=when) + 1]

    def starved(self, start: float, end: float, slo: float, usual_cores: float = 0) -> bool:
        """Whether users' only trouble was a wait, while other programs kept the CPU from them."""
        users = self.tally(start, end, slo)
        prompt = Tally([it for it in users.journeys if it.seconds <= slo], slo)
        if not users.slow or prompt.lost():
            return False
        late = [it for it in users.journeys if it.seconds > slo]
        meanwhile = self.covering(late[0].t, max(it.t + it.seconds for it in late))
        if len(counted := [sample for sample in meanwhile if sample.cpu]) < 2:
            return False
        first, final = counted[0], counted[-1]
        others, own, waited, longest = (b - a for a, b in zip(first.cpu, final.cpu, strict=True))
        due = len(self.tally(first.t, final.t, slo).journeys)
        # A service that burns the CPU makes itself wait, and that is its own doing.
        modest = own < 2 * usual_cores * (seconds := final.t - first.t)
        # Journeys queue behind a single thread, whose wait can never add up to theirs.
        held_up = modest and longest > max(own, seconds / 2)
        return (held_up or waited > due * slo / 2) and others > (own if modest else 2 * own)

    def silences(self, start: float, end: float, limit: float, load: bool = True) -> list[Silence]:
        """The monitor's, and then the load generator's, each with the longest first."""
        sources = {"The monitor": [sample.t for sample in self.samples]}
        if load:
            sources["The load generator"] = list(self.reports)
        found = []
        for name, times in sources.items():
            seen = [start, *(t for t in times if start < t < end), end]
            own = (Silence(name, *it) for it in pairwise(seen) if it[1] - it[0] > limit)
            found += sorted(own, key=lambda it: -it.seconds)
        return found

    def blindness(self, start: float, end: float, limit: float, load: bool = True) -> str | None:
        """Why Forge cannot say what happened from start to end, if it cannot."""
        return next(map(str, [*self.blind, *self.silences(start, end, limit, load)]), None)
