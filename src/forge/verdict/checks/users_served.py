"""Users got right answers in time."""

from forge.verdict.observation import Measured, Observation, Span


def judge(seen: Observation, span: Span) -> Measured:
    detail = str(span.users) if seen.terms.rate else "unchecked: the journey was not run"
    return Measured(span.users_served, detail)
