"""No other alert in scope began to fire."""

from collections.abc import Sequence

from forge.timeline.events import Sample
from forge.verdict.observation import Measured, Observation, Span


def judge(seen: Observation, span: Span) -> Measured:
    return Measured(not span.newcomer, span.newcomer or f"none in scope ({seen.terms.scope})")


def newcomer(seen: Observation, samples: Sequence[Sample]) -> str | None:
    for sample in samples:
        for alert in seen.new(sample):
            return f"{alert} fired at {sample.t - seen.ready:.1f} s"
    return None
