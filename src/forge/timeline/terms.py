"""What a run is judged by. The timeline holds them, so a verdict needs no use case."""

from pydantic import BaseModel, ConfigDict, Field

from forge.timeline.alerts import Alert, Scope

# Raise it with any change that could grade a timeline differently, and keep the earlier rules
# in verdict/rules.py.
RULES_VERSION = 6
# How much longer than `stale_after` a drill may go unseen, where no window can lie.
STALL_SECONDS = 5
# From this many journeys a second, the load generator's one core may be the limit.
HIGH_RATE = 200


def stale_after(interval: float) -> float:
    """How old the monitor's last word may be before Forge counts itself blind."""
    return max(2.0, 4 * interval)


class CompressedRule(BaseModel):
    """What each of a rule's durations became, as in {"5m": "2s"}."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    rule: str
    windows: dict[str, str]


class Terms(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    alert: str
    services: tuple[str, ...]
    targets: tuple[str, ...]
    selectors: tuple[str, ...]
    alive: str | None
    interval_seconds: float
    rate: int | float
    slo_seconds: int | float
    max_clear_seconds: int | float
    sustained_clear_seconds: int | float
    # The labels that tell the alert from others of its name.
    labels: tuple[tuple[str, str], ...] = ()
    rules_version: int = Field(ge=1)
    # Whether Forge owns the services, so that it may kill them. In live mode it does not.
    drill: bool = False
    provoke: bool = False
    leak_watch_seconds: int | float = 0
    # The service at fault, and whether it is another team's.
    cause: str | None = None
    escalate: bool = False
    # Whether users are well, though the alert fires.
    false_alarm: bool = False
    # The place of each cause.
    where: tuple[str, ...] = ()
    # Whether a fix that no journey has checked is `unverified`, and not `passed`.
    pass_needs_users: bool = False
    # Whether a pass needs the comparison with the revision that works.
    compares: bool = False

    @property
    def scope(self) -> Scope:
        return Scope(self.services)

    def expects(self, alert: Alert) -> bool:
        """The same rule may fire for a service that is not graded; that is another incident."""
        named = alert.name == self.alert and self.scope.covers(alert.service)
        return named and all(alert.labels.get(name) == value for name, value in self.labels)
