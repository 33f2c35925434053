"""Users got right answers in time."""

from forge.verdict.observation import Measured, Observation, Span, Unchecked


def judge(seen: Observation, span: Span) -> Measured | Unchecked:
    if seen.terms.rate:
        return Measured(span.users_served, str(span.users))
    return Unchecked("the journey was not run")
