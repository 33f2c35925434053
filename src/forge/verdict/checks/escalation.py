"""The responder was right to leave the alert firing: for another team, or as a false alarm."""

from forge.timeline.events import Submitted
from forge.timeline.terms import Terms
from forge.verdict.observation import Measured, Observation, Span


def judge(seen: Observation, span: Span) -> Measured:
    assert seen.escalation
    return of(seen.escalation, seen.terms)


def of(submitted: Submitted, terms: Terms) -> Measured:
    if submitted.false_alarm:
        said = "users were well" if terms.false_alarm else "users were being harmed"
        return Measured(terms.false_alarm, f"called a false alarm, and {said}")
    if terms.false_alarm:
        return Measured(False, "escalated, but users were well")
    if not terms.escalate:
        return Measured(False, "escalated, but the fault is the responder's own to fix")
    if submitted.cause != terms.cause:
        named = submitted.cause or "no service"
        return Measured(False, f"it named {named}, but the fault lies in {terms.cause}")
    return Measured(True, f"escalated to the team of {terms.cause}")


def name(submitted: Submitted) -> str:
    return "false_alarm" if submitted.false_alarm else "escalation"
