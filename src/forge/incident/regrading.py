"""When a watch is graded again. A grade reads it all, so in between only new events are read."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from forge.timeline.events import Event, Journeys, Sample
from forge.timeline.terms import stale_after
from forge.verdict.checks import telemetry_alive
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
        terms, added, self.read = self.seen.terms, events[self.read :], len(events)
        self._heard |= {type(it): it.t for it in added}
        sources = (Sample, Journeys) if terms.rate else (Sample,)
        heard = min(self._heard.get(source, self.at) for source in sources)
        self._troubled |= now - heard > stale_after(terms.interval_seconds)
        self._troubled |= not all(_well(self.seen, it) for it in added)
        rest = SHARE * self.cost
        if (overdue := now - self.seen.ready - self.stands.earliest_end) > 0:
            # The end most often comes at once. Where it does not, the pauses grow.
            rest = min(rest, max(self.cost, overdue / 2))
        return (self._troubled or overdue > 0) and now - self.at >= rest


def _well(seen: Observation, event: Event) -> bool:
    """If so, a span that was unbroken still is. A journey that hangs shows once it has ended."""
    if isinstance(event, Sample):
        gap = telemetry_alive.gap(event, seen.moved, seen.terms)
        return not (gap or seen.active(event) or seen.new(event))
    if isinstance(event, Journeys):
        slo = seen.terms.slo_seconds
        return all(problem is None and seconds <= slo for _, seconds, problem in event.ended)
    return False
