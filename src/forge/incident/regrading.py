"""When a watch is graded again. A grade reads all of it, so between grades only news is read."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from forge.timeline.events import Event, Journeys, Sample
from forge.timeline.terms import stale_after
from forge.verdict.news import all_is_well
from forge.verdict.observation import Observation
from forge.verdict.standing import Standing

# Before the watch can end, grading gets at most one part in this many of a core.
SHARE = 40


@dataclass
class LastGrade:
    seen: Observation
    stands: Standing
    at: float
    # The CPU seconds that it took, and how many events have been read.
    cost: float
    read: int
    _troubled: bool = False
    _heard: dict[type[Event], float] = field(default_factory=dict)

    def outdated(self, events: Sequence[Event], now: float) -> bool:
        terms, news, self.read = self.seen.terms, events[self.read :], len(events)
        self._heard |= {type(it): it.t for it in news}
        sources = (Sample, Journeys) if terms.rate else (Sample,)
        heard = min(self._heard.get(source, self.at) for source in sources)
        self._troubled |= now - heard > stale_after(terms.interval_seconds)
        self._troubled |= not all_is_well(self.seen, news)
        rest = SHARE * self.cost
        if (overdue := now - self.seen.ready - self.stands.earliest_end) > 0:
            # The end most often comes at once. Where it does not, the pauses grow.
            rest = min(rest, max(self.cost, overdue / 2))
        return (self._troubled or overdue > 0) and now - self.at >= rest
