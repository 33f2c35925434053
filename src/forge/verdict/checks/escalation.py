"""The fault is another team's, and the responder named the service."""

from forge.timeline.events import Submitted
from forge.timeline.terms import Terms
from forge.verdict.observation import Measured, Observation, Span


def judge(seen: Observation, span: Span) -> Measured:
    assert seen.escalation
    return of(seen.escalation, seen.terms)


def of(submitted: Submitted, terms: Terms) -> Measured:
    if not terms.escalate:
        return Measured(False, "escalated, but the fault is the responder's own to fix")
    if submitted.cause != terms.cause:
        named = submitted.cause or "no service"
        return Measured(False, f"it named {named}, but the fault lies in {terms.cause}")
    return Measured(True, f"escalated to the team of {terms.cause}")
