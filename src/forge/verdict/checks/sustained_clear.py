"""The alert stayed inactive."""

from collections.abc import Sequence

from forge.timeline.events import Sample
from forge.verdict.observation import Measured, Observation, Span


def judge(seen: Observation, span: Span) -> Measured:
    if span.relapse:
        return Measured(False, f"{seen.terms.alert} {span.relapse}")
    return Measured(True, f"inactive for {round(span.end - span.start, 1):g} s")


def relapse(seen: Observation, samples: Sequence[Sample]) -> str | None:
    for sample in samples:
        for alert in seen.active(sample):
            return f"{alert.state} at {sample.t - seen.ready:.1f} s"
    return None
