"""How a fix stands on what has been seen so far, and so what must be done next."""

from dataclasses import replace
from typing import Literal, NamedTuple

from forge.verdict import stretch, window
from forge.verdict.checks import no_leak, users_no_worse
from forge.verdict.observation import Measured, Observation, Span

Step = Literal["watch", "provoke", "held", "failed"]


class Standing(NamedTuple):
    step: Step
    # What the checks report on. While there is no window, the candidate for it, if any.
    span: Span | None
    waiting_for: str = ""


def standing(seen: Observation) -> Standing:
    if seen.escalation:
        after = users_no_worse.span_after(seen)
        step: Step = "failed" if after.broken else "held" if after.whole else "watch"
        return Standing(step, after, "how users fare")
    length, provocation = seen.terms.sustained_clear_seconds, seen.provocation
    before = replace(seen, evidence=provocation.before) if provocation else seen
    candidates = window.spans(before)
    if not window.settled(before, candidates):
        return Standing("watch", next((it for it in candidates if not it.broken), None))
    span = window.closest(before, candidates)
    if not span.holds or seen.terms.rules_version == 1:
        return Standing("held" if span.holds else "failed", span)
    start = seen.ready + span.start
    least_end = start + length + seen.soak_seconds
    span = stretch.follow(before, start, least_end, stretch.stumbled(before, start))
    if stop := _unless_held(seen, span, "the soak, or " * bool(seen.soak_seconds)):
        return stop
    if not seen.terms.provoke:
        return Standing("held", span)
    if not provocation:
        return Standing("provoke", span)
    again = provocation.before.reported_until
    span = replace(span, provoked=stretch.follow(seen, again, provocation.ended + length))
    return _unless_held(seen, span, "a further window, or ") or Standing("held", span)


def _unless_held(seen: Observation, span: Span, awaited: str) -> Standing | None:
    if span.latest.broken:
        return Standing("failed", span)
    if not span.latest.whole:
        return Standing("watch", span, f"{awaited}enough journeys to be sure")
    if no_leak.in_doubt(seen, span.latest):
        return Standing("watch", span, "descriptors, threads and memory to level off")
    leak = no_leak.judge(seen, span)
    return Standing("failed", span) if isinstance(leak, Measured) and not leak.ok else None
