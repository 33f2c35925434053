"""What the checks read, and what each gives back."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from forge.timeline.alerts import Alert
from forge.timeline.events import CiEnded, Sample, Series
from forge.timeline.terms import Terms, stale_after
from forge.verdict.evidence import Evidence, Tally


@dataclass(frozen=True)
class Observation:
    """All that was seen since the new revision answered ready, and what it is held against."""

    terms: Terms
    ci: CiEnded
    ready: float
    evidence: Evidence
    known_alerts: frozenset[Alert]
    moved: Mapping[Series, bool]

    def active(self, sample: Sample) -> list[Alert]:
        return [alert for alert in sample.alerts if self.terms.expects(alert)]

    def blindness(self, now: float) -> str | None:
        limit = stale_after(self.terms.interval_seconds)
        return self.evidence.blindness(self.ready, now, limit, load=bool(self.terms.rate))


@dataclass(frozen=True)
class Span:
    """One candidate. The three texts say what broke a check, and are None where it held."""

    start: float
    whole: bool
    relapse: str | None
    newcomer: str | None
    telemetry_gap: str | None
    users: Tally
    users_served: bool
    users_lost: bool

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


class Measured(NamedTuple):
    ok: bool
    detail: str
    # The part of its weight that a check earns where it holds.
    share: float = 1
