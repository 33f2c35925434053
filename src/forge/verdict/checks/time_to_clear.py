"""There is a window. The sooner it began, the more it scores."""

from forge.verdict.observation import Measured, Observation, Span


def judge(seen: Observation, span: Span) -> Measured:
    limit, began = seen.terms.max_clear_seconds, f"began at {span.start:.1f} s"
    if span.holds or span.from_window:
        return Measured(True, f"the window {began} of {limit:g} allowed", 1 - span.start / limit)
    return Measured(False, f"no window began within {limit:g} s; the closest span {began}")
