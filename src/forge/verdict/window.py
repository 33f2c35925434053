"""The search for the window: the earliest span in which the last four checks hold together."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from forge.timeline.alerts import Alert
from forge.timeline.terms import Terms
from forge.verdict.checks import telemetry_alive
from forge.verdict.evidence import Evidence, Sample, Series, Tally


@dataclass(frozen=True)
class Span:
    """One candidate. The three texts say what broke a check, and are None where it held."""

    start: float
    whole: bool
    relapse: str | None
    newcomer: str | None
    blindness: str | None
    users: Tally
    users_served: bool
    users_lost: bool

    @property
    def faults(self) -> int:
        return sum(map(bool, (self.relapse, self.newcomer, self.blindness, not self.users_served)))

    @property
    def holds(self) -> bool:
        return self.whole and not self.faults

    @property
    def broken(self) -> bool:
        return bool(self.relapse or self.newcomer or self.blindness or self.users_lost)


@dataclass(frozen=True)
class Observation:
    """All that was seen since the new revision answered ready, and what it is held against."""

    terms: Terms
    ready: float
    evidence: Evidence
    known_alerts: frozenset[Alert]
    moved: Mapping[Series, bool]

    def spans(self) -> list[Span]:
        latest = self.ready + self.terms.max_clear_seconds
        starts = [it.t for it in self.evidence.samples if self.ready <= it.t <= latest]
        return [self._span(start) for start in starts]

    def settled(self, spans: Sequence[Span]) -> bool:
        """Whether nothing that is still to come can change which span is the window."""
        if candidate := next((span for span in spans if not span.broken), None):
            return candidate.holds
        latest = self.ready + self.terms.max_clear_seconds
        no_more_starts = bool(self.evidence.samples) and self.evidence.samples[-1].t > latest
        return no_more_starts and any(span.whole for span in spans)

    def active(self, sample: Sample) -> list[Alert]:
        return [alert for alert in sample.alerts if self.terms.expects(alert)]

    def _span(self, start: float) -> Span:
        terms, end = self.terms, start + self.terms.sustained_clear_seconds
        samples = self.evidence.covering(start, end)
        sampled = samples[-1].t > end
        users = self.evidence.tally(start, end, terms.slo_seconds)
        reported = self.evidence.reported_until >= end or not terms.rate
        to_come = math.ceil((end - max(start, self.evidence.reported_until)) * terms.rate) + 1
        relapses = (
            f"{alert.state} at {sample.t - self.ready:.1f} s"
            for sample in samples
            for alert in self.active(sample)
        )
        newcomers = (
            f"{alert} fired at {sample.t - self.ready:.1f} s"
            for sample in samples
            for alert in sample.alerts
            if self._is_new(alert)
        )
        gaps = (
            f"{gap} at {sample.t - self.ready:.1f} s"
            for sample in samples
            if (gap := telemetry_alive.gap(sample, self.moved, terms))
        )
        blindness = next(gaps, None)
        if sampled and not blindness:
            blindness = telemetry_alive.stillness(samples, self.moved, terms)
        nobody = bool(terms.rate) and reported and not users.journeys
        return Span(
            start=start - self.ready,
            whole=sampled and reported,
            relapse=next(relapses, None),
            newcomer=next(newcomers, None),
            blindness=blindness,
            users=users,
            users_served=users.served or not terms.rate,
            users_lost=nobody or users.lost(0 if reported else to_come),
        )

    def _is_new(self, alert: Alert) -> bool:
        counts = alert.firing and self.terms.scope.counts(alert) and not self.terms.expects(alert)
        return counts and alert not in self.known_alerts


def closest(spans: Sequence[Span]) -> Span:
    """The window where there is one; otherwise the whole span with the fewest checks broken."""
    if window := next((span for span in spans if span.holds), None):
        return window

    def distance(span: Span) -> tuple[int, float]:
        return span.faults, -(span.users.right + span.users.timely) / (
            len(span.users.journeys) or 1
        )

    return min((span for span in spans if span.whole), key=distance)
