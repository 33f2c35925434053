"""The verdict, as a pure function of a timeline."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from forge.timeline.events import (
    Approved,
    Armed,
    AttemptBegan,
    CiEnded,
    CutShort,
    Deployed,
    DeployFailed,
    Event,
    Healthy,
    NoSubmission,
    Observed,
    Sample,
    Withheld,
    attempts,
    last,
    opening,
    position,
)
from forge.verdict import window
from forge.verdict.checks import WEIGHTS, checks_of, telemetry_alive
from forge.verdict.evidence import Evidence
from forge.verdict.observation import Observation, Span

Verdict = Literal["passed", "failed", "rejected", "aborted", "error"]
TOO_BUSY = "The machine is too busy to judge."
NOT_MEASURED = "not measured"


@dataclass(frozen=True)
class Check:
    id: str
    ok: bool
    detail: str

    @property
    def measured(self) -> bool:
        return self.detail != NOT_MEASURED


@dataclass(frozen=True)
class Grade:
    verdict: Verdict
    reason: str
    score: float
    checks: tuple[Check, ...]
    # Seconds from ready: the window, or the span that came closest.
    span: tuple[float, float] | None = None

    @property
    def failed_checks(self) -> list[Check]:
        return [check for check in self.checks if not check.ok]


def grade_attempts(events: Sequence[Event]) -> list[Grade]:
    return [grade_attempt(events[: own.stop]) for own in attempts(events)]


def grade_run(events: Sequence[Event]) -> Grade:
    """The last attempt's grade, unless something cut the run short."""
    if cut := last(events, CutShort):
        return _unmeasured(events, cut.verdict, cut.reason)
    if not last(events, AttemptBegan):
        return _unmeasured(events, "error", "The run did not reach a responder.")
    return grade_attempt(events)


def grade_attempt(events: Sequence[Event]) -> Grade:
    """Grade the last attempt in `events`, from what was recorded before it was closed."""
    own = _attempt(events)
    ci, observed = last(own, CiEnded), last(own, Observed)
    if nothing := last(own, NoSubmission):
        return _unmeasured(events, "failed", nothing.reason)
    if ci and not ci.ok:
        return _unmeasured(events, "rejected", "CI is red, so nothing was deployed.")
    if ci and (withheld := last(own, Withheld)):
        return _unmeasured(events, "aborted", withheld.reason)
    if ci and (failure := last(own, DeployFailed)):
        return _unmeasured(events, "failed", failure.reason)
    if not (ci and last(own, Deployed) and observed):
        cut = last(own, CutShort)
        return _unmeasured(events, "error", cut.reason if cut else "The attempt did not finish.")
    seen = observe(events[: position(events, Observed)])
    candidates = window.spans(seen)
    if doubt := _doubt(seen, candidates, observed.t):
        return _unmeasured(events, "error", doubt)
    return _measured(seen, window.closest(candidates))


def observe(events: Sequence[Event]) -> Observation:
    """What has been seen since the last deploy."""
    terms, ci, deployed = opening(events).terms, last(events, CiEnded), position(events, Deployed)
    assert ci and deployed is not None
    if armed := last(events, Armed):
        terms = terms.model_copy(update={"sustained_clear_seconds": armed.window_seconds})
    # A live fix may wait hours for a person, and what fires meanwhile is not its doing.
    before = last(events[: position(events, AttemptBegan, Approved)], Sample)
    moved = {}
    if healthy := last(events, Healthy):
        samples = Evidence.of(events[: position(events, Healthy)]).samples
        moved = telemetry_alive.moving([it for it in samples if it.t >= healthy.since], terms)
    known = frozenset(before.alerts if before else ())
    return Observation(terms, ci, events[deployed].t, Evidence.of(events[deployed:]), known, moved)


def _attempt(events: Sequence[Event]) -> Sequence[Event]:
    start = position(events, AttemptBegan)
    return [] if start is None else events[start:]


def _doubt(seen: Observation, candidates: Sequence[Span], end: float) -> str | None:
    """Why what was seen is no ground for a verdict."""
    terms, evidence = seen.terms, seen.evidence
    if reason := seen.blindness(end):
        return reason
    if not (window.settled(seen, candidates) or any(span.holds for span in candidates)):
        return "The observation ended before the verdict was certain."
    span = window.closest(candidates)
    if span.users.lagging or evidence.tally(seen.ready, end, terms.slo_seconds).lagging:
        return f"The load generator lagged by half the SLO on over 5% of journeys. {TOO_BUSY}"
    # What broke the last candidate lies at the end. A fix that is bad there has failed anyway.
    since = end - terms.sustained_clear_seconds
    if not span.holds and evidence.starved(since, end, terms.slo_seconds):
        return f"Users waited while other programs took the CPU. {TOO_BUSY}"
    return None


def _measured(seen: Observation, span: Span) -> Grade:
    found = {rule: rule.judge(seen, span) for rule in checks_of(seen.terms)}
    failed = [rule for rule, it in found.items() if not it.ok]
    score = sum(rule.weight * it.share for rule, it in found.items() if it.ok)
    return Grade(
        "failed" if failed else "passed",
        f"Not held: {', '.join(rule.id for rule in failed)}." if failed else "Every check held.",
        round(score, 3) if all(rule.weight for rule in failed) else WEIGHTS["ci_green"],
        tuple(Check(rule.id, it.ok, it.detail) for rule, it in found.items()),
        (round(span.start, 3), round(span.start + seen.terms.sustained_clear_seconds, 3)),
    )


def _unmeasured(events: Sequence[Event], verdict: Verdict, reason: str) -> Grade:
    checks = [Check(rule.id, False, NOT_MEASURED) for rule in checks_of(opening(events).terms)]
    if ci := last(_attempt(events), CiEnded):
        checks[0] = Check(checks[0].id, ci.ok, ci.detail)
    score = WEIGHTS["ci_green"] if verdict == "failed" and checks[0].ok else 0.0
    return Grade(verdict, reason, score, tuple(checks))
