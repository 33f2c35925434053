"""What the checks read, and what each gives back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from forge.timeline.alerts import Alert
from forge.timeline.events import CiEnded, Event, Sample, Series, Submitted
from forge.timeline.terms import Terms, stale_after
from forge.verdict.evidence import Evidence, Silence, Tally
from forge.verdict.stalls import is_stall

LIVE = "live mode does not provoke, inspect or kill a service"


@dataclass(frozen=True)
class Provocation:
    # What had been seen when the trigger was sent again.
    before: Evidence
    ended: float
    problem: str | None = None


@dataclass(frozen=True)
class Observation:
    """All that was seen since the new revision answered ready, and what it is held against."""

    terms: Terms
    ci: CiEnded
    ready: float
    evidence: Evidence
    known_alerts: frozenset[Alert]
    moved: Mapping[Series, bool]
    soak_seconds: float = 0
    provocation: Provocation | None = None
    # What followed the watch: the closing restart, and the audit.
    afterwards: Sequence[Event] = ()
    # Where the responder escalated: what it said, how users fared before it changed anything,
    # and whether it did.
    escalation: Submitted | None = None
    at_hand_off: Sequence[Tally] = ()
    changed: bool = True
    # How much of the CPU the healthy revision used.
    usual_cores: float = 0
    # How fast each service's memory grew there, in MB a second, if that was looked at.
    usual_growth: Mapping[str, float] = field(default_factory=dict)
    # Whether a late answer makes the watch go on, as a wrong one does.
    doubts_late: bool = True

    def active(self, sample: Sample) -> list[Alert]:
        return [alert for alert in sample.alerts if self.terms.expects(alert)]

    def new(self, sample: Sample) -> list[Alert]:
        """The other alerts in scope that fire, and were not active before the fix."""
        others = (it for it in sample.alerts if it.firing and not self.terms.expects(it))
        return [it for it in others if self.terms.scope.counts(it) and it not in self.known_alerts]

    @property
    def newcomers(self) -> set[Alert]:
        return {alert for sample in self.evidence.samples for alert in self.new(sample)}

    def without_newcomers(self) -> "Observation":
        return replace(self, known_alerts=self.known_alerts | self.newcomers)

    def blindness(self, now: float) -> str | None:
        silences = (
            it for it in self.silences(now) if not is_stall(it, self.evidence.samples, self.terms)
        )
        return next(map(str, [*self.evidence.blind, *silences]), None)

    def silences(self, now: float) -> list[Silence]:
        limit = stale_after(self.terms.interval_seconds)
        return self.evidence.silences(self.ready, now, limit, load=bool(self.terms.rate))


@dataclass(frozen=True)
class Span:
    """A stretch of time, in seconds from ready. Each text says what broke a check, if anything."""

    start: float
    end: float
    whole: bool
    relapse: str | None
    newcomer: str | None
    telemetry_gap: str | None
    users: Tally
    users_served: bool
    users_lost: bool
    # Whether a window held at its start, whatever came later.
    from_window: bool = False
    # The stretch that followed the trigger's return.
    provoked: "Span | None" = None

    @property
    def faults(self) -> int:
        return sum(
            map(bool, (self.relapse, self.newcomer, self.telemetry_gap, not self.users_served))
        )

    @property
    def holds(self) -> bool:
        return self.whole and not self.faults

    @property
    def broken(self) -> bool:
        return bool(self.relapse or self.newcomer or self.telemetry_gap or self.users_lost)

    @property
    def latest(self) -> "Span":
        return self.provoked or self


class Measured(NamedTuple):
    ok: bool
    detail: str
    # The part of its weight that a check earns where it holds.
    share: float = 1


class Unchecked(NamedTuple):
    why: str
