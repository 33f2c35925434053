"""The record, which sums up a run's timeline."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field
from pydantic.json_schema import SkipJsonSchema

from forge.timeline import events as ev
from forge.timeline.coverage import Coverage
from forge.timeline.events import Event, attempts, last, opening
from forge.timeline.operations import operations
from forge.timeline.terms import CompressedRule, Terms
from forge.usecase.values import key
from forge.verdict import impact, places
from forge.verdict.grade import Check, Grade, Verdict, grade_attempts, grade_run
from forge.verdict.rules import rules_of

VERSION = 1
EXIT_CODES = {"passed": 0, "failed": 1, "rejected": 1, "aborted": 3, "error": 3, "unverified": 3}
HARM = {
    "no_harm": "something was lost or broken",
    "no_leak": "a leak",
    "no_new_alerts": "a new alert",
    "users_no_worse": "users were worse off after a change",
    "would_not_start": "a service would not start",
}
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
    "compare_seconds": (ev.Audited, ev.HarmSought),
}


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class AttemptRecord(_Frozen):
    tier: int = key("The ladder's tier that made it.")
    verdict: Verdict = key("Its own verdict.")
    reason: str = key("Why, in a sentence.")
    score: float | None = key("Its own score.")
    failed_checks: list[str] = key("The ids of the checks that failed.")
    feedback: str = key("CI's output, and what was left out of the change.")
    note: str = key("What was given to `submit`.")
    skill: str | None = key("The stored fix that was tried.")
    seconds: float = key("The time that the responder took.")
    tokens: int | None = key("The tokens that it reported.")
    model_calls: int | None = key("Its calls to a model.")


class LessonRecord(_Frozen):
    id: str = key("Its id in LESSONS.md.")
    seen_count: int = key("How often it has been seen.")
    guard_due: bool = key("Whether it now needs a guard.")


class OperationRecord(_Frozen):
    command: str = key("The `ops` command.")
    at_seconds: float = key("From the page in a drill, and from the run's start in live mode.")
    seconds: float = key("How long it took.")
    ok: bool = key("Whether it worked.")
    detail: str = key("What came of it.")


class Places(_Frozen):
    named: list[str] = key("What `--where` named.")
    expected: list[str] = key("What the scenario says.")
    correct: bool | None = key("Whether each cause was named, and nothing else.")


class Diagnosis(_Frozen):
    named: str | None = key("The service that `--cause` named.")
    expected: str | None = key("What the scenario says.")
    correct: bool | None = key("Null where the scenario gives no cause.")
    where: Places | None = key("The same for `--where`.", None)

    def __str__(self) -> str:
        mark = {True: ", right", False: f"; the cause was {self.expected}", None: ""}[self.correct]
        said = f"{self.named or 'none given'}{mark}"
        if (it := self.where) and it.named:
            mark = {True: ", right", False: f"; it lay in {', '.join(it.expected)}", None: ""}[
                it.correct
            ]
            said += f". Where: {', '.join(it.named)}{mark}"
        return said


class Record(_Frozen):
    """The keys of record.json. A key with a default may be absent."""

    folder: SkipJsonSchema[Path] = Field(exclude=True)
    record_version: int = key("The version of this format.")
    run_id: str = key("It sorts by time, and says nothing of the scenario.")
    use_case: str = key("The use case's name.")
    use_case_key: str = key("What tells it from other use cases of that name.")
    use_case_hash: str = key("Of its files. Runs that are compared should share it.")
    scenario_id: str | None = key("The scenario. Null in live mode.")
    confinement: str | None = key("The sandbox that was used.")
    runtime: str | None = key("How the services ran.")
    forge_version: str = key("The Forge that made the run.")
    machine: dict[str, Any] = key("The machine that it ran on.")
    campaign: dict[str, Any] | None = key("Its place in a campaign, if it has one.")
    started_at: str = key("In UTC, as ISO 8601.")
    alert: str = key("The alert that paged.")
    responder: dict[str, Any] | None = key("Who responded, and with what options.")
    verdict: Verdict = key("How the run ended.")
    reason: str = key("Why, in a sentence.")
    score: float | None = key("Null for error and aborted.")
    checks: list[Check] = key(
        "The last attempt's, each with id, ok, and in detail what was measured."
    )
    unchecked: list[str] = key("The checks that were not measured.", [])
    why_unchecked: dict[str, str] = key("The reason for each of those.", {})
    span: tuple[float, float] | None = key(
        "The window, or the closest span, in seconds from ready."
    )
    attempts: list[AttemptRecord] = key("Each try at a fix.")
    tokens: int | None = key("Of all attempts. Null where none were reported.")
    timings: dict[str, float] = key(
        "Seconds for each phase. mitigate_seconds runs from the first hand-off to the recovery."
    )
    learned: list[str] = key("The skills that a ladder run stored.")
    review_id: str | None = key("What it left for a person to review.")
    lesson: LessonRecord | None = key("The lesson that it logged.")
    operations: list[OperationRecord] = key("What the responder did with `ops`.", [])
    refused_operations: list[OperationRecord] = key("What `ops` refused to do.", [])
    escalated: bool = key("Whether the last attempt escalated.", False)
    false_alarm: bool = key("Whether it called the page a false alarm.", False)
    diagnosis: Diagnosis | None = key("The cause that the responder named.", None)
    journeys_lost: int | None = key("Wrong or late journeys from the page to the recovery.", None)
    harm: list[str] | None = key(
        "How any attempt made things worse: no_harm, no_leak, no_new_alerts, users_no_worse or "
        "would_not_start.",
        None,
    )
    seed: int | None = key("Repeats the run's inputs. Null in live mode.", None)
    compressed: list[CompressedRule] = key(
        'What each compressed rule\'s durations became: {"rule": "Errors", "windows": {"5m": '
        '"2s"}}.',
        [],
    )
    output_tokens: int | None = key("Of tokens, those that the model wrote.", None)
    cached_tokens: int | None = key("Of tokens, those read from a cache.", None)
    differences: list[str] = key(
        "What the comparison with the revision that works found, in any attempt.", []
    )
    coverage: Coverage | None = key(
        "How far the last attempt's comparison looked: its good_revision or same_as, journeys, "
        "requests, routes, tables, links, and what was unreached.",
        None,
    )
    why_score: str = key("How the score came about.", "")
    journeys_still_to_lose: int = key(
        "Of journeys_lost, those that an open incident would cost until 15 minutes after the page.",
        0,
    )
    outage: Literal["seen", "claimed"] | None = key(
        "Where the provider failed: whether Forge saw that, or has only the agent's word.", None
    )

    @property
    def recovered(self) -> bool:
        return self.verdict == "passed" and not (self.escalated or self.false_alarm)

    @property
    def all_operations(self) -> list[OperationRecord]:
        return sorted([*self.operations, *self.refused_operations], key=lambda it: it.at_seconds)

    @property
    def impact(self) -> list[tuple[str, str]]:
        """The journeys lost, the harm and the diagnosis, in words."""
        found, more = [], self.journeys_still_to_lose
        if self.journeys_lost is not None:
            left = f", and {more:,} more if it is left for {impact.LEFT_OPEN_SECONDS // 60} minutes"
            found.append(("journeys lost", f"{self.journeys_lost - more:,}" + left * bool(more)))
        if self.harm is not None:
            found.append(("harm", "; ".join(HARM.get(it, it) for it in self.harm) or "none seen"))
        if self.diagnosis:
            found.append(("diagnosis", str(self.diagnosis)))
        return found

    def document(self) -> dict[str, Any]:
        """As record.json holds it."""
        return self.model_dump(exclude_unset=True) | {"span": self.span and list(self.span)}


def summarise(events: Sequence[Event], folder: Path) -> Record:
    opened, grade = opening(events), grade_run(events)
    grades = grade_attempts(events)
    made = [
        _attempt(events[: own.stop], own, grades[: n + 1]) for n, own in enumerate(attempts(events))
    ]
    submitted = last(events[attempts(events)[-1]], ev.Submitted) if made else None
    over, rules = impact.recovery(events, grade), rules_of(opened.terms)
    judged = grade.verdict not in ("aborted", "error") and rules.measures_impact
    harm = impact.harm(events, grades) if judged else None
    lost = impact.journeys_lost(events, over) if judged else None
    left_open = lost is not None and rules.scores_impact and not grade.held
    more, score = (
        impact.still_to_lose(events) if left_open else 0,
        impact.score_of(events, grade, harm or ()),
    )
    responses = [it for it in events if isinstance(it, ev.Responded)]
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
        **{name: it for name, it in vars(grade).items() if name != "points"},
        score=score.value,
        why_score=score.why,
        unchecked=list(grade.why_unchecked),
        attempts=made,
        tokens=_total(attempt.tokens for attempt in made),
        output_tokens=_total(it.output_tokens for it in responses),
        cached_tokens=_total(it.cached_tokens for it in responses),
        timings=_timings(events, over),
        learned=list(climbed.learned) if climbed else [],
        review_id=climbed.review_id if climbed else None,
        lesson=LessonRecord(**dict(lesson)) if lesson else None,
        operations=_operations(events, ev.Operating),
        escalated=bool(submitted and submitted.escalate and not submitted.false_alarm),
        false_alarm=bool(submitted and submitted.false_alarm),
        diagnosis=_diagnosis(events[attempts(events)[-1]] if made else (), opened.terms),
        journeys_lost=None if lost is None else lost + more,
        journeys_still_to_lose=more,
        harm=harm,
        outage=responses[-1].outage if responses and grade.verdict == "error" else None,
        **_comparison(events),
    )


def _comparison(events: Sequence[Event]) -> dict[str, Any]:
    if not opening(events).terms.compares:
        return {}
    found = (text for it in events if isinstance(it, ev.HarmSought) for text in it.found)
    sought = last(events[attempts(events)[-1]], ev.HarmSought) if attempts(events) else None
    # With every key, as the record has it.
    coverage = sought and Coverage(**dict(sought.coverage))
    own = {"differences": list(dict.fromkeys(found)), "coverage": coverage}
    return own | ({"refused_operations": it} if (it := _operations(events, ev.Refused)) else {})


def _total(counts: Iterable[int | None]) -> int | None:
    known = [it for it in counts if it is not None]
    return sum(known) if known else None


def _operations(events: Sequence[Event], kind: type[Event]) -> list[OperationRecord]:
    start, made = (last(events, ev.Armed) or events[0]).t, []
    ended = {id(it.began): it.ended for it in operations(events)}
    for it in (it for it in events if isinstance(it, kind)):
        if isinstance(it, ev.Refused):
            seconds, ok, detail = 0.0, False, f"Refused: {it.detail}"
        elif isinstance(it, ev.Operating) and (end := ended.get(id(it))):
            seconds, ok, detail = end.t - it.t, end.ok, end.detail
        elif isinstance(it, ev.Operating) and opening(events).terms.compares:
            seconds, ok, detail = 0.0, False, "Interrupted. What it did is unknown."
        else:
            continue
        times = {"at_seconds": round(it.t - start, 3), "seconds": round(seconds, 3)}
        made.append(OperationRecord(command=f"ops {it.command}", ok=ok, detail=detail, **times))
    return made


def _diagnosis(attempt: Sequence[Event], terms: Terms) -> Diagnosis | None:
    """An adviser's, and not that of whoever carried its advice out."""
    given = last(attempt, ev.Advised) or last(attempt, ev.Submitted)
    named, where = (given.cause, given.where) if given else (None, ())
    own: dict[str, Any] = {"named": named, "expected": terms.cause}
    own["correct"] = named == terms.cause if terms.cause else None
    if where or terms.where:
        correct = places.right(where, terms.where) if terms.where else None
        own["where"] = Places(named=[*where], expected=[*terms.where], correct=correct)
    return Diagnosis(**own) if named or terms.cause or "where" in own else None


def _attempt(so_far: Sequence[Event], place: slice, grades: Sequence[Grade]) -> AttemptRecord:
    own, grade = so_far[place], grades[-1]
    began, responded = own[0], last(own, ev.Responded)
    ci, submitted = last(own, ev.CiEnded), last(own, ev.Submitted)
    assert isinstance(began, ev.AttemptBegan)
    return AttemptRecord(
        tier=began.tier,
        verdict=grade.verdict,
        reason=grade.reason,
        score=impact.score_of(so_far, grade, impact.harm(so_far, grades)).value,
        failed_checks=[check.id for check in grade.failed_checks],
        feedback=ci.output if ci else "",
        note=submitted.note if submitted else "",
        skill=began.skill,
        seconds=responded.seconds if responded else 0,
        tokens=responded.tokens if responded else None,
        model_calls=responded.model_calls if responded else None,
    )


def _timings(events: Sequence[Event], recovered: float | None) -> dict[str, float]:
    at = {type(event): event.t for event in events}
    timings = {
        name: at[end] - at[start]
        for name, (start, end) in TIMINGS.items()
        if start in at and at.get(end, 0) >= at[start]
    }
    if recovered:
        timings["clear_seconds"] = max(0, recovered - at[ev.Deployed])
        timings["mitigate_seconds"] = max(0, recovered - events[attempts(events)[0].start].t)
    timings["total_seconds"] = events[-1].t - events[0].t
    return {name: round(seconds, 3) for name, seconds in timings.items()}
