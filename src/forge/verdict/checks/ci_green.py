"""The change passed CI."""

from forge.verdict.observation import Measured, Observation, Span


def judge(seen: Observation, span: Span) -> Measured:
    return Measured(seen.ci.ok, seen.ci.detail)
