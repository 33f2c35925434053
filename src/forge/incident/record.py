"""The record, which sums up a run's timeline."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from forge.timeline import events as ev
from forge.timeline.events import Event, attempts, last, opening
from forge.verdict.grade import Check, Grade, Verdict, grade_attempts, grade_run

VERSION = 1
EXIT_CODES = {"passed": 0, "failed": 1, "rejected": 1, "aborted": 3, "error": 3}
# timing -> the events that it lies between
TIMINGS: dict[str, tuple[type[Event], type[Event]]] = {
    "quiesce_seconds": (ev.Opened, ev.Quiet),
    "baseline_seconds": (ev.Baseline, ev.Healthy),
    "fire_seconds": (ev.Regressed, ev.Armed),
    "respond_seconds": (ev.AttemptBegan, ev.Submitted),
    "ci_seconds": (ev.Submitted, ev.CiEnded),
    "deploy_seconds": (ev.Deploying, ev.Deployed),
    "observe_seconds": (ev.Deployed, ev.Observed),
    "provoke_seconds": (ev.Provoking, ev.Observed),
    "restart_and_audit_seconds": (ev.Restarting, ev.Audited),
}


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class AttemptRecord(_Frozen):
    tier: int
    verdict: Verdict
    reason: str
    score: float
    failed_checks: list[str]
    feedback: str
    note: str
    skill: str | None
    seconds: float
    tokens: int | None
    model_calls: int | None


class LessonRecord(_Frozen):
    id: str
    seen_count: int
    guard_due: bool


class Record(_Frozen):
    """The keys of record.json, and the folder that holds it."""

    folder: Path = Field(exclude=True)
    record_version: int
    run_id: str
    use_case: str
    use_case_key: str
    use_case_hash: str
    scenario_id: str | None
    confinement: str | None
    runtime: str | None
    forge_version: str
    machine: dict[str, Any]
    campaign: dict[str, Any] | None
    started_at: str
    alert: str
    responder: dict[str, Any] | None
    verdict: Verdict
    reason: str
    score: float
    checks: list[Check]
    # The first release wrote neither.
    unchecked: list[str] = []
    why_unchecked: dict[str, str] = {}
    span: tuple[float, float] | None
    attempts: list[AttemptRecord]
    tokens: int | None
    timings: dict[str, float]
    learned: list[str]
    review_id: str | None
    lesson: LessonRecord | None

    def document(self) -> dict[str, Any]:
        """As record.json holds it."""
        return self.model_dump(exclude_unset=True) | {"span": self.span and list(self.span)}


def summarise(events: Sequence[Event], folder: Path) -> Record:
    opened, grade = opening(events), grade_run(events)
    made = list(map(_attempt, (events[own] for own in attempts(events)), grade_attempts(events)))
    counted = [attempt.tokens for attempt in made if attempt.tokens is not None]
    taken, climbed, lesson = (
        last(events, ev.Taken),
        last(events, ev.Climbed),
        last(events, ev.LessonLogged),
    )
    return Record(
        **opened.model_dump(include=set(Record.model_fields)),
        folder=folder,
        record_version=VERSION,
        started_at=datetime.fromtimestamp(opened.t, UTC).isoformat(timespec="seconds"),
        alert=opened.terms.alert,
        responder=taken.responder if taken else None,
        **vars(grade),
        unchecked=list(grade.why_unchecked),
        attempts=made,
        tokens=sum(counted) if counted else None,
        timings=_timings(events, grade),
        learned=list(climbed.learned) if climbed else [],
        review_id=climbed.review_id if climbed else None,
        lesson=LessonRecord(**dict(lesson)) if lesson else None,
    )


def _attempt(own: Sequence[Event], grade: Grade) -> AttemptRecord:
    began, responded = own[0], last(own, ev.Responded)
    ci, submitted = last(own, ev.CiEnded), last(own, ev.Submitted)
    assert isinstance(began, ev.AttemptBegan)
    return AttemptRecord(
        tier=began.tier,
        verdict=grade.verdict,
        reason=grade.reason,
        score=grade.score,
        failed_checks=[check.id for check in grade.failed_checks],
        feedback=ci.output if ci else "",
        note=submitted.note if submitted else "",
        skill=began.skill,
        seconds=responded.seconds if responded else 0,
        tokens=responded.tokens if responded else None,
        model_calls=responded.model_calls if responded else None,
    )


def _timings(events: Sequence[Event], grade: Grade) -> dict[str, float]:
    at = {type(event): event.t for event in events}
    timings = {
        name: at[end] - at[start]
        for name, (start, end) in TIMINGS.items()
        if start in at and at.get(end, 0) >= at[start]
    }
    if grade.verdict == "passed" and grade.span:
        first = events[attempts(events)[0].start].t
        timings["clear_seconds"] = grade.span[0]
        timings["mitigate_seconds"] = at[ev.Deployed] + grade.span[0] - first
    timings["total_seconds"] = events[-1].t - events[0].t
    return {name: round(seconds, 3) for name, seconds in timings.items()}
