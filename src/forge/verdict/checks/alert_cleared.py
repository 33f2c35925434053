"""The alert became inactive in time."""

from forge.verdict.observation import Measured, Observation, Span


def judge(seen: Observation, span: Span) -> Measured:
    alert, limit = seen.terms.alert, seen.terms.max_clear_seconds
    for sample in seen.evidence.samples:
        if 0 <= (after := sample.t - seen.ready) <= limit and not seen.active(sample):
            return Measured(True, f"{alert} inactive {after:.1f} s after ready")
    return Measured(False, f"{alert} still active after {limit:g} s")
