"""Every kind of event. A line on disk holds `t`, `kind` and the fields that were given."""

import time
from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar, Literal, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, Field

from forge.timeline.alerts import Alert
from forge.timeline.clock import Clock
from forge.timeline.coverage import Coverage
from forge.timeline.terms import CompressedRule, Terms

# The number of one of the terms' selectors, and a service.
Series = tuple[int, str]


class _Event(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    kind: ClassVar[str]
    # Where it is not given, the timeline stamps the event with the run's clock.
    t: float = Field(default_factory=lambda: round(time.time(), 4))


class Opened(_Event):
    kind = "opened"
    timeline_version: int
    run_id: str
    forge_version: str
    machine: dict[str, Any]
    use_case: str
    use_case_key: str
    use_case_hash: str
    scenario_id: str | None
    campaign: dict[str, Any] | None = None
    confinement: str | None = None
    runtime: str | None = None
    terms: Terms
    incident_id: str | None = None
    seed: int | None = None
    compressed: list[CompressedRule] = []
    clock: Clock | None = None


# What the monitor and the load report.


class Sample(_Event):
    kind = "sample"
    alerts: tuple[Alert, ...]
    targets: dict[str, bool]
    readings: tuple[tuple[int, str, float], ...]
    # Running totals of CPU seconds: used by others, used by the services, waited by all their
    # threads, and waited by the thread that waited most between two samples.
    cpu: tuple[float, ...] = ()
    alive: float | None = None
    # For each workspace service: descriptors, threads, and MB of memory. None where unreadable.
    usage: dict[str, tuple[float | None, ...]] = {}

    @cached_property
    def series(self) -> dict[Series, float]:
        return {(number, service): value for number, service, value in self.readings}


class Journeys(_Event):
    kind = "journeys"
    until: float
    # When each was due, and how late it began; or how long it took, and what was wrong.
    begun: tuple[tuple[float, float], ...]
    ended: tuple[tuple[float, float, str | None], ...]


class LoadStarted(_Event):
    kind = "load"
    seed: int


class SetUp(_Event):
    kind = "set_up"
    problem: str | None


class Paged(_Event):
    kind = "paged"
    labels: dict[str, str]
    annotations: dict[str, str]


class Blind(_Event):
    kind = "blind"
    reason: str
    # Prometheus runs, and has only been slow to scrape or to answer.
    stall: bool = False


class Unattended(_Event):
    kind = "unattended"
    reason: str


# Arming a drill.


class Quiet(_Event):
    kind = "quiet"


class Baseline(_Event):
    kind = "baseline"


class Healthy(_Event):
    kind = "healthy"
    since: float
    warm_up_seconds: int | float
    # The alerts that stayed active all the same.
    chronic: tuple[Alert, ...] = ()


class Injecting(_Event):
    kind = "injecting"


class Regressed(_Event):
    kind = "regressed"


class Armed(_Event):
    kind = "armed"
    window_seconds: int | float
    # Since the run began, by link and route: the requests, those that failed, and their seconds.
    traffic: tuple[tuple[str, str, int, int, float], ...] = ()
    # The latest deploys and changes of settings, each after its time.
    changes: tuple[tuple[float, str], ...] = ()
    # Queries and spans, each between its service and its longest time.
    slowest: tuple[tuple[str, str, float], ...] = ()


# An attempt.


class Taken(_Event):
    kind = "taken"
    responder: dict[str, Any]


class AttemptBegan(_Event):
    kind = "attempt"
    tier: int
    skill: str | None
    soak_seconds: float = 0


class Requested(_Event):
    """In live mode: an operation that waits for approval."""

    kind = "requested"
    command: str


class Operating(_Event):
    kind = "operating"
    # What followed `ops`, quoted for a shell.
    command: str


class Operated(_Event):
    kind = "operated"
    ok: bool
    detail: str
    # Whether a service would not start after it.
    left_down: bool = False
    # What it read on standard input.
    input: str = ""
    # What a deploy or a rollback left in place, even if that would not start.
    commit: str | None = None
    required_tests: int = 0


class Refused(_Event):
    """An operation that was asked for, and not begun."""

    kind = "refused"
    command: str
    detail: str


class Responded(_Event):
    kind = "responded"
    seconds: float
    tokens: int | None
    model_calls: int | None
    # Of those tokens: what the model wrote, and what it read from a cache.
    output_tokens: int | None = None
    cached_tokens: int | None = None
    # Its provider failed: as Forge saw for itself, or only by the agent's word.
    outage: Literal["seen", "claimed"] | None = None


class Advised(_Event):
    """The diagnosis of a responder that could only read."""

    kind = "advised"
    cause: str | None
    where: tuple[str, ...]


class NoSubmission(_Event):
    kind = "no_submission"
    reason: str


class Submitted(_Event):
    kind = "submitted"
    commit: str
    note: str
    cause: str | None = None
    where: tuple[str, ...] = ()
    # It leaves the alert firing: for another team, or as a false alarm.
    escalate: bool = False
    false_alarm: bool = False
    # False where the stack is graded as it stands.
    deploys: bool = True


class CiEnded(_Event):
    kind = "ci"
    ok: bool
    detail: str
    output: str
    # How many tests had passed on the faulty revision, and so had to pass.
    required_tests: int = 0
    # False where no code of the responder's runs.
    tested: bool = True


class Deploying(_Event):
    kind = "deploying"


class DeployFailed(_Event):
    kind = "deploy_failed"
    reason: str


class Deployed(_Event):
    kind = "deployed"
    # False where it only starts the clock.
    restarted: bool = True


class Provoking(_Event):
    kind = "provoking"
    # The time up to which the evidence had been judged, when this step was chosen.
    until: float


class Provoked(_Event):
    kind = "provoked"
    # How its command failed, where it does not with the good revision.
    problem: str | None = None


class Observed(_Event):
    kind = "observed"
    until: float | None = None


class Restarting(_Event):
    kind = "restarting"


class Restarted(_Event):
    kind = "restarted"
    problem: str | None


class Audited(_Event):
    kind = "audited"
    audits: int
    problem: str | None


class HarmSought(_Event):
    """What the comparison with the revision that works found, each in a user's words."""

    kind = "harm_sought"
    found: tuple[str, ...]
    coverage: Coverage


class Compared(_Event):
    """Of the alerts that fired after a fix, those that the healthy revision raises too."""

    kind = "compared"
    chronic: tuple[Alert, ...]
    # How fast each service's memory grew meanwhile, in MB a second.
    growth: dict[str, float] = {}


class GoodRevisionRan(_Event):
    """After a failure that the machine may have caused."""

    kind = "good_revision_ran"
    # Why it did not pass; or else how many of its journeys were late, once it had recovered.
    problem: str | None = None
    late: int = 0


class LeftAlone(_Event):
    """The same incident, with no responder, after one that seemed to end by itself."""

    kind = "left_alone"
    seconds: float
    healed: bool


class RollingBack(_Event):
    kind = "rolling_back"


# What a live incident adds to an attempt.


class Proposed(_Event):
    kind = "proposed"
    branch: str
    problem: str | None


class Withheld(_Event):
    kind = "withheld"
    reason: str


class Approved(_Event):
    kind = "approved"
    review_id: str | None
    note: str | None


class Landed(_Event):
    kind = "landed"
    revision: str


class RolledBack(_Event):
    kind = "rolled_back"


class Settled(_Event):
    kind = "settled"
    feedback: str
    tried: bool = False
    unjudged: bool = False


# The end of a run.


class Climbed(_Event):
    kind = "climbed"
    learned: tuple[str, ...]
    review_id: str | None


class LessonLogged(_Event):
    kind = "lesson"
    id: str
    seen_count: int
    guard_due: bool


class CutShort(_Event):
    kind = "cut_short"
    verdict: Literal["aborted", "error"]
    reason: str


Event = (
    Opened | Sample | Journeys | LoadStarted | SetUp | Paged | Blind | Unattended
    | Quiet | Baseline | Healthy | Injecting | Regressed | Armed
    | Taken | AttemptBegan | Requested | Operating | Operated | Refused
    | Advised | Responded | NoSubmission | Submitted | CiEnded
    | Deploying | DeployFailed | Deployed | Provoking | Provoked | Observed
    | Restarting | Restarted | Audited | HarmSought | Compared
    | GoodRevisionRan | LeftAlone | RollingBack
    | Proposed | Withheld | Approved | Landed | RolledBack | Settled
    | Climbed | LessonLogged | CutShort
)  # fmt: skip
KINDS: dict[str, type[Event]] = {it.kind: it for it in get_args(Event)}
E = TypeVar("E", bound=Event)


def parse(written: dict[str, Any]) -> Event:
    return KINDS[written["kind"]].model_validate(written)


def position(events: Sequence[Event], *kinds: type[Event]) -> int | None:
    """Where the latest event of one of these kinds is."""
    return next((at for at in reversed(range(len(events))) if type(events[at]) in kinds), None)


def last(events: Sequence[Event], kind: type[E]) -> E | None:
    return next((event for event in reversed(events) if isinstance(event, kind)), None)


def opening(events: Sequence[Event]) -> Opened:
    assert isinstance(events[0], Opened)
    return events[0]


def attempts(events: Sequence[Event]) -> list[slice]:
    starts = [at for at, event in enumerate(events) if isinstance(event, AttemptBegan)]
    return [slice(*edges) for edges in zip(starts, [*starts[1:], len(events)], strict=False)]
