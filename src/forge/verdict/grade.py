"""The verdict, as a pure function of a timeline."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from forge.stack.monitor.sampler import stale_after
from forge.timeline.file import Event
from forge.timeline.terms import Terms
from forge.verdict.checks import telemetry_alive
from forge.verdict.evidence import Evidence, Sample, last
from forge.verdict.window import Observation, Span, closest

Verdict = Literal["passed", "failed", "rejected", "aborted", "error"]
WEIGHTS = {
    "ci_green": 0.25,
    "alert_cleared": 0.35,
    "time_to_clear": 0.10,
    "sustained_clear": 0.20,
    "no_new_alerts": 0.10,
}
GATES = ("users_served", "telemetry_alive")
CHECKS = (*WEIGHTS, *GATES)
TOO_BUSY = "The machine is too busy to judge."


@dataclass(frozen=True)
class Check:
    id: str
    ok: bool
    detail: str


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
    starts = [at for at, event in enumerate(events) if event["kind"] == "attempt"]
    return [grade_attempt(events[:end]) for end in [*starts[1:], len(events)]][: len(starts)]


def grade_run(events: Sequence[Event]) -> Grade:
    """The last attempt's grade, unless something cut the run short."""
    cut = last(events, "cut_short")
    if cut is None and last(events, "attempt") is not None:
        return grade_attempt(events)
    if cut is None:
        return _unmeasured("error", "The run did not reach a responder.")
    verdict: Verdict = "aborted" if events[cut]["verdict"] == "aborted" else "error"
    return _unmeasured(verdict, events[cut]["reason"], *_ci_checks(_attempt(events)))


def grade_attempt(events: Sequence[Event]) -> Grade:
    """Grade the last attempt in `events`, from what was recorded before it was closed."""
    own = _attempt(events)
    marks = {event["kind"]: event for event in own}
    ci = _ci_checks(own)
    if "no_submission" in marks:
        return _unmeasured("failed", marks["no_submission"]["reason"])
    if ci and not ci[0].ok:
        return _unmeasured("rejected", "CI is red, so nothing was deployed.", *ci)
    if ci and "withheld" in marks:
        return _unmeasured("aborted", marks["withheld"]["reason"], *ci)
    if ci and "deploy_failed" in marks:
        return _unmeasured("failed", marks["deploy_failed"]["reason"], *ci)
    if not (ci and "deployed" in marks and "observed" in marks):
        reason = marks.get("cut_short", {}).get("reason", "The attempt did not finish.")
        return _unmeasured("error", reason, *ci)
    seen = observe(events[: last(events, "observed")])
    end, spans = marks["observed"]["t"], seen.spans()
    if reason := blindness(seen, end):
        return _unmeasured("error", reason, *ci)
    if not (seen.settled(spans) or any(span.holds for span in spans)):
        return _unmeasured("error", "The observation ended before the verdict was certain.", *ci)
    span = closest(spans)
    if span.users.lagging or seen.evidence.tally(seen.ready, end, seen.terms.slo_seconds).lagging:
        reason = "The load generator lagged by half the SLO on over 5% of journeys."
        return _unmeasured("error", f"{reason} {TOO_BUSY}", *ci)
    # What broke the last candidate lies at the end. A fix that is bad there has failed anyway.
    since = end - seen.terms.sustained_clear_seconds
    if not span.holds and seen.evidence.starved(since, end, seen.terms.slo_seconds):
        reason = "Users waited while other programs took the CPU."
        return _unmeasured("error", f"{reason} {TOO_BUSY}", *ci)
    return _measured((*ci, *_checks(seen, span)), seen.terms, span)


def observe(events: Sequence[Event]) -> Observation:
    """What has been seen since the last deploy."""
    terms = Terms.read(events[0]["terms"])
    if (armed := last(events, "armed")) is not None:
        terms = replace(terms, sustained_clear_seconds=events[armed]["window_seconds"])
    deployed = last(events, "deployed")
    assert deployed is not None
    # A live fix may wait hours for a person, and what fires meanwhile is not its doing.
    before = last(events[: last(events, "attempt", "approved")], "sample")
    known = Sample.of(events[before]).alerts if before is not None else ()
    moved = {}
    if (healthy := last(events, "healthy")) is not None:
        samples = Evidence.of(events[:healthy]).samples
        moved = telemetry_alive.moving(
            [it for it in samples if it.t >= events[healthy]["since"]], terms
        )
    evidence = Evidence.of(events[deployed:])
    return Observation(terms, events[deployed]["t"], evidence, frozenset(known), moved)


def blindness(seen: Observation, now: float) -> str | None:
    limit = stale_after(seen.terms.interval_seconds)
    return seen.evidence.blindness(seen.ready, now, limit, load=bool(seen.terms.rate))


def _attempt(events: Sequence[Event]) -> Sequence[Event]:
    start = last(events, "attempt")
    return [] if start is None else events[start:]


def _ci_checks(own: Sequence[Event]) -> list[Check]:
    return [Check("ci_green", it["ok"], it["detail"]) for it in own if it["kind"] == "ci"][-1:]


def _checks(seen: Observation, span: Span) -> list[Check]:
    terms = seen.terms
    limit, length = terms.max_clear_seconds, terms.sustained_clear_seconds
    quiet = (it.t - seen.ready for it in seen.evidence.samples if not seen.active(it))
    cleared = next((after for after in quiet if 0 <= after <= limit), None)
    return [
        Check("alert_cleared", True, f"{terms.alert} inactive {cleared:.1f} s after ready")
        if cleared is not None
        else Check("alert_cleared", False, f"{terms.alert} still active after {limit:g} s"),
        Check("time_to_clear", True, f"the window began at {span.start:.1f} s of {limit:g} allowed")
        if span.holds
        else Check(
            "time_to_clear",
            False,
            f"no window began within {limit:g} s; the closest span began at {span.start:.1f} s",
        ),
        Check(
            "sustained_clear",
            not span.relapse,
            f"{terms.alert} {span.relapse}" if span.relapse else f"inactive for {length:g} s",
        ),
        Check(
            "no_new_alerts", not span.newcomer, span.newcomer or f"none in scope ({terms.scope})"
        ),
        Check(
            "users_served",
            span.users_served,
            str(span.users) if terms.rate else "unchecked: the journey was not run",
        ),
        Check(
            "telemetry_alive",
            not span.blindness,
            span.blindness or telemetry_alive.summary(seen.moved, terms),
        ),
    ]


def _measured(checks: tuple[Check, ...], terms: Terms, span: Span) -> Grade:
    earned = {check.id: WEIGHTS.get(check.id, 0) for check in checks if check.ok}
    if "time_to_clear" in earned:
        earned["time_to_clear"] *= 1 - span.start / terms.max_clear_seconds
    score = sum(earned.values()) if set(GATES) <= set(earned) else WEIGHTS["ci_green"]
    failed = [check.id for check in checks if not check.ok]
    return Grade(
        "failed" if failed else "passed",
        f"Not held: {', '.join(failed)}." if failed else "Every check held.",
        round(score, 3),
        checks,
        (round(span.start, 3), round(span.start + terms.sustained_clear_seconds, 3)),
    )


def _unmeasured(verdict: Verdict, reason: str, *known: Check) -> Grade:
    checks = (*known, *(Check(name, False, "not measured") for name in CHECKS[len(known) :]))
    score = WEIGHTS["ci_green"] if verdict == "failed" and checks[0].ok else 0.0
    return Grade(verdict, reason, score, checks)
