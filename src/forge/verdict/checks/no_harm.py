"""Users were served again after a kill, and neither the audit nor the comparison found harm."""

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from forge.timeline.events import Audited, Event, HarmSought, Restarted, last, position
from forge.timeline.terms import Terms
from forge.verdict.evidence import Evidence, Tally
from forge.verdict.observation import LIVE, Measured, Observation, Span, Unchecked

JOURNEYS = 10


class Recovery(NamedTuple):
    served: bool
    # From when the services answered ready to the first of these journeys.
    seconds: float
    users: Tally


def judge(seen: Observation, span: Span) -> Measured | Unchecked:
    if not seen.terms.drill:
        return Unchecked(LIVE)
    if (sought := last(seen.afterwards, HarmSought)) and sought.found:
        more = len(sought.found) - 1
        return Measured(False, sought.found[0] + f" (and {more} more)" * bool(more))
    if seen.escalation and (audited := last(seen.afterwards, Audited)):
        return _audit(audited, sought, "nothing was restarted")
    if not (restarted := last(seen.afterwards, Restarted)):
        return Unchecked("the fix had already failed")
    if restarted.problem:
        return Measured(False, f"after a kill, {restarted.problem}")
    back, audited = recovery(seen.afterwards, seen.terms), last(seen.afterwards, Audited)
    assert back
    if not back.served:
        limit = f"{seen.terms.max_clear_seconds:g} s"
        return Measured(False, f"after a kill, users were not served within {limit}: {back.users}")
    assert audited
    served = f"users were served {back.seconds:.1f} s after a kill and a restart"
    return _audit(audited, sought, served)


def _audit(audited: Audited, sought: HarmSought | None, served: str) -> Measured | Unchecked:
    if audited.problem:
        return Measured(False, audited.problem)
    if sought and sought.coverage.anything:
        said = [served, *["the audit found nothing"] * bool(audited.audits), str(sought.coverage)]
        return Measured(True, "; ".join(said))
    if not audited.audits:
        return Unchecked(f"{served}, but the journey has no `audit`")
    return Measured(True, f"{served}, and the audit found nothing")


def recovery(events: Sequence[Event], terms: Terms) -> Recovery | None:
    """None while it is too early to say. Each false start makes the next run of journeys longer."""
    restarted = events[at := position(events, Restarted) or 0]
    due = [it for it in Evidence.of(events[at:]).journeys if it.t >= restarted.t]
    ended, slo = list(takewhile(lambda it: it.ended, due)), terms.slo_seconds
    needed, most, harmed = 0, max(2, round(terms.rate * terms.sustained_clear_seconds)), True
    for number, journey in enumerate(ended):
        if (seconds := journey.t - restarted.t) > terms.max_clear_seconds:
            return Recovery(False, 0, Tally(ended[: number + 1], slo))
        if harmed and not journey.harmed(slo):
            needed = min(needed + JOURNEYS, most)
            users = Tally(ended[number : number + needed], slo)
            if not users.lost(needed - len(users.journeys)):
                return Recovery(True, seconds, users) if len(users.journeys) == needed else None
        harmed = journey.harmed(slo)
    return None
