"""The verdict, as a pure function of a timeline."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from forge.timeline import events as ev
from forge.timeline.alerts import Alert
from forge.timeline.events import Event, attempts, last, opening, position
from forge.timeline.operations import in_force
from forge.timeline.terms import HIGH_RATE, Terms
from forge.verdict import controls
from forge.verdict.checks import (
    WEIGHTS,
    WITHOUT_A_FIX,
    escalation,
    no_harm,
    telemetry_alive,
    users_no_worse,
)
from forge.verdict.controls import TOO_BUSY
from forge.verdict.evidence import Evidence
from forge.verdict.observation import Measured, Observation, Provocation, Span, Unchecked
from forge.verdict.rules import rules_of
from forge.verdict.stalls import without_stalls

Verdict = Literal["passed", "unverified", "failed", "rejected", "aborted", "error"]
LAGGING = f"The load generator lagged by half the SLO on over 5% of journeys. {TOO_BUSY}"
STARVED = f"Users waited while other programs took the CPU. {TOO_BUSY}"
UNVERIFIED = "The alert has stopped, but nothing checked that users get right answers."
NOTHING_COMPARED = (
    "Harm could not be measured: the journey sends the service nothing through `http`, no stored "
    "data could be read, and there is no audit."
)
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
    # The weights of the checks that held, by which the ladder ranks failed attempts.
    points: float
    checks: tuple[Check, ...]
    # Seconds from ready: the window, or the span that came closest.
    span: tuple[float, float] | None = None
    # The gates that were not measured, each with the reason.
    why_unchecked: Mapping[str, str] = field(default_factory=dict)

    @property
    def held(self) -> bool:
        """Whether the fix may stay."""
        return self.verdict in ("passed", "unverified")

    @property
    def failed_checks(self) -> list[Check]:
        return [check for check in self.checks if not check.ok]


def grade_attempts(events: Sequence[Event]) -> list[Grade]:
    return [grade_attempt(events[: own.stop]) for own in attempts(events)]


def grade_run(events: Sequence[Event]) -> Grade:
    """The last attempt's grade, unless something cut the run short."""
    if cut := last(events, ev.CutShort):
        return _unmeasured(events, cut.verdict, cut.reason)
    if not last(events, ev.AttemptBegan):
        return _unmeasured(events, "error", "The run did not reach a responder.")
    return grade_attempt(events)


def grade_attempt(events: Sequence[Event]) -> Grade:
    """Grade the last attempt in `events`, from what was recorded before it was closed."""
    own = _attempt(events)
    ci, observed = last(own, ev.CiEnded), last(own, ev.Observed)
    if nothing := last(own, ev.NoSubmission):
        return _unmeasured(events, "failed", nothing.reason)
    if wrong := wrong_escalation(events):
        return Grade("failed", f"Not held: {wrong.id}.", 0, (wrong,))
    if ci and not ci.ok:
        return _unmeasured(events, "rejected", "CI is red, so nothing was deployed.")
    if ci and (withheld := last(own, ev.Withheld)):
        return _unmeasured(events, "aborted", withheld.reason)
    if ci and (failure := last(own, ev.DeployFailed)):
        return _unmeasured(events, "failed", failure.reason)
    if not (ci and last(own, ev.Deployed) and observed):
        cut = last(own, ev.CutShort)
        return _unmeasured(events, "error", cut.reason if cut else "The attempt did not finish.")
    rules = rules_of(opening(events).terms)
    seen, end = rules.observation(observe(events)), observed.until or observed.t
    if reason := rules.blindness(seen, end):
        return _unmeasured(events, "error", reason)
    step, span, *_ = rules.standing(seen)
    if not span or step not in ("held", "failed"):
        return _unmeasured(events, "error", "The observation ended before the verdict was certain.")
    doubt = _too_busy(seen, span.latest, end)
    if seen.escalation:
        unaudited = step == "held" and not last(seen.afterwards, ev.Audited)
        doubt = doubt or ("The audit did not finish." if unaudited else None)
    elif not doubt and (
        last(seen.afterwards, ev.Restarting) or (step == "held" and seen.terms.drill)
    ):
        doubt = _restart_doubt(seen)
    if doubt:
        return _unmeasured(events, "error", doubt)
    grade = _measured(seen, span)
    if grade.held and (doubt := _uncompared(seen)):
        return _unmeasured(events, "error", doubt)
    if grade.held and controls.healed(events):
        return _unmeasured(events, "aborted", controls.HEALED)
    if not grade.held and (doubt := controls.excuse(events)):
        return _unmeasured(events, "error", doubt)
    return grade


def wrong_escalation(events: Sequence[Event]) -> Check | None:
    """There is nothing to deploy or to watch after one."""
    if not (submitted := last(_attempt(events), ev.Submitted)) or not submitted.escalate:
        return None
    ok, detail, _ = escalation.of(submitted, opening(events).terms)
    return None if ok else Check(escalation.name(submitted), ok, detail)


def observe(events: Sequence[Event]) -> Observation:
    """What has been seen since the last deploy."""
    terms, ci, began = (
        opening(events).terms,
        last(events, ev.CiEnded),
        last(events, ev.AttemptBegan),
    )
    deployed = position(events, ev.Deployed)
    assert ci and began and deployed is not None
    if armed := last(events, ev.Armed):
        terms = terms.model_copy(update={"sustained_clear_seconds": armed.window_seconds})
    moved, cores = {}, 0.0
    if healthy := last(events, ev.Healthy):
        samples = Evidence.of(events[: position(events, ev.Healthy)]).samples
        samples = [it for it in samples if it.t >= healthy.since]
        moved = telemetry_alive.moving(samples, terms)
        if len(own := [(it.t, it.cpu[1]) for it in samples if it.cpu]) > 1:
            cores = (own[-1][1] - own[0][1]) / (own[-1][0] - own[0][0])
    since = events[deployed:]
    watched = since[: position(since, ev.Observed)]
    afterwards = since[len(watched) :]
    if (observed := last(since, ev.Observed)) and observed.until:
        watched = [it for it in watched if it.t <= observed.until]
    watched, provocation = list(without_stalls(watched, terms)), None
    if (provoking := last(watched, ev.Provoking)) and (provoked := last(watched, ev.Provoked)):
        before = Evidence.of(it for it in watched if it.t <= provoking.until)
        provocation = Provocation(before, provoked.t, provoked.problem)
    changed = _first_change(events[:deployed])
    evidence, known = Evidence.of(watched), _known_alerts(events, terms, changed)
    seen = Observation(
        terms, ci, since[0].t, evidence, known, moved, began.soak_seconds, provocation, afterwards
    )
    compared = last(afterwards, ev.Compared)
    seen = replace(seen, usual_cores=cores, usual_growth=compared.growth if compared else {})
    if not (submitted := last(events, ev.Submitted)) or not submitted.escalate:
        return seen
    so_far = Evidence.of([*in_force(events[:deployed]), *watched])
    ends = (min(began.t, events[changed].t), events[changed].t)
    at_hand_off = [users_no_worse.before(so_far, terms, end) for end in ends]
    at_hand_off.append(users_no_worse.lately(at_hand_off[-1]))
    return replace(seen, escalation=submitted, at_hand_off=at_hand_off, changed=changed < deployed)


def _first_change(events: Sequence[Event]) -> int:
    """Where the responder first operated, or else where its fix went out."""
    own = in_force(events)
    first = next((at for at, it in enumerate(own) if isinstance(it, ev.Operating)), None)
    found = position(own, ev.Deploying) if first is None else first
    return len(events) if found is None else len(events) - len(own) + found


def _known_alerts(events: Sequence[Event], terms: Terms, changed: int) -> frozenset[Alert]:
    """What was active before the fix, and what the healthy revision raises too."""
    # A live fix may wait hours for a person, and what fires meanwhile is not its doing.
    marks = [position(events, ev.AttemptBegan, ev.Approved)]
    if terms.drill:
        marks = [min(marks[0] or changed, changed), changed]
    before = filter(None, (last(events[:mark], ev.Sample) for mark in marks if mark))
    chronic = (it.chronic for it in events if isinstance(it, ev.Healthy | ev.Compared))
    return frozenset[Alert]().union(*(it.alerts for it in before), *chronic)


def _attempt(events: Sequence[Event]) -> Sequence[Event]:
    start = position(events, ev.AttemptBegan)
    return [] if start is None else events[start:]


def _too_busy(seen: Observation, span: Span, end: float) -> str | None:
    evidence, slo = seen.evidence, seen.terms.slo_seconds
    stalls = seen.silences(end)
    steady = max((it.end for it in stalls), default=seen.ready)
    if span.users.lagging or evidence.tally(steady, end, slo).lagging:
        return LAGGING
    if stalls and not span.holds and span.users_served:
        return f"{stalls[0]} That may be why the alert did not clear in time."
    # What broke the last candidate lies at the end. A fix that is bad there has failed anyway.
    end, length = (
        seen.ready + span.end if span.from_window else end,
        seen.terms.sustained_clear_seconds,
    )
    starved = not span.holds and evidence.starved(end - length, end, slo, seen.usual_cores)
    return STARVED if starved else None


def _restart_doubt(seen: Observation) -> str | None:
    """Why the closing restart is no ground for a verdict."""
    events, unfinished = seen.afterwards, "The closing restart and the audit did not finish."
    if not (restarted := last(events, ev.Restarted)):
        return unfinished
    if restarted.problem:
        return None
    back, evidence = no_harm.recovery(events, seen.terms), Evidence.of(events)
    if back and back.served:
        return None if last(events, ev.Audited) else unfinished
    if not back or evidence.blind:
        return next(iter(evidence.blind), unfinished)
    until, slo = evidence.reported_until, seen.terms.slo_seconds
    starved = evidence.starved(restarted.t, until, slo, seen.usual_cores)
    return LAGGING if back.users.lagging else STARVED if starved else None


def _uncompared(seen: Observation) -> str | None:
    """Why it is unknown whether a fix that has passed all else did harm."""
    if not seen.terms.compares:
        return None
    if not (sought := last(seen.afterwards, ev.HarmSought)):
        return "The comparison with the revision that works did not finish."
    audited = last(seen.afterwards, ev.Audited)
    return None if sought.coverage.anything or (audited and audited.audits) else NOTHING_COMPARED


def _measured(seen: Observation, span: Span) -> Grade:
    rules = rules_of(seen.terms)
    checks = WITHOUT_A_FIX[escalation.name(seen.escalation)] if seen.escalation else rules.checks
    judged = {rule: rule.judge(seen, span) for rule in checks}
    found = {rule: it for rule, it in judged.items() if isinstance(it, Measured)}
    unchecked = {rule.id: it.why for rule, it in judged.items() if isinstance(it, Unchecked)}
    failed = [rule for rule, it in found.items() if not it.ok]
    points = sum(rule.weight * it.share for rule, it in found.items() if it.ok)
    said: tuple[Verdict, str] = "passed", "Every check held."
    if failed:
        said = "failed", f"Not held: {', '.join(rule.id for rule in failed)}."
    elif seen.terms.pass_needs_users and not seen.terms.rate:
        said = "unverified", UNVERIFIED
    return Grade(
        *said,
        round(points, 3) if all(rule.weight for rule in failed) else WEIGHTS["ci_green"],
        tuple(Check(rule.id, it.ok, it.detail) for rule, it in found.items()),
        (round(span.start, 3), round(span.start + seen.terms.sustained_clear_seconds, 3)),
        rules.unchecked_in(seen.ci) | unchecked,
    )


def _unmeasured(events: Sequence[Event], verdict: Verdict, reason: str) -> Grade:
    terms, ci = opening(events).terms, last(_attempt(events), ev.CiEnded)
    if reason.startswith("The load generator") and terms.rate >= HIGH_RATE:
        reason += f" It has one core for {terms.rate:g} journeys a second. Try a lower [load] rate."
    rules = rules_of(terms)
    checks = [Check(rule.id, False, NOT_MEASURED) for rule in rules.checks if not rule.after_window]
    if ci:
        checks[0] = Check(checks[0].id, ci.ok, ci.detail)
    points = WEIGHTS["ci_green"] if verdict == "failed" and checks[0].ok else 0.0
    unchecked = {rule.id: "no window was judged" for rule in rules.checks if rule.after_window}
    return Grade(verdict, reason, points, tuple(checks), None, rules.unchecked_in(ci) | unchecked)
