"""How near an alert that never fired came to its threshold."""

import time
from collections.abc import Sequence

from forge.errors import CannotJudge
from forge.stack.monitor.prometheus import Prometheus
from forge.timeline.terms import Terms
from forge.usecase.rules import Rule, threshold_of

EXTREMES = {
    ">": ("peaked at", max),
    ">=": ("peaked at", max),
    "<": ("fell to", min),
    "<=": ("fell to", min),
    "==": ("fell to", min),
}


def peak_against_threshold(
    prometheus: Prometheus, rules: Sequence[Rule], terms: Terms, seconds: float
) -> str:
    """A sentence, or nothing where the rule is not a comparison with a number."""
    rule = next(rule for rule in rules if rule.name == terms.alert and not rule.records)
    if not (limit := threshold_of(rule)) or limit.operator not in EXTREMES:
        return ""
    now, (verb, extreme) = time.time(), EXTREMES[limit.operator]
    try:
        step = max(terms.interval_seconds, seconds / 1000)
        values = prometheus.history(limit.measure, now - seconds, now, step)
    except CannotJudge:
        return ""
    threshold = f"its threshold is {limit.operator} {limit.value:g}"
    if not values:
        return (
            f"The alert's expression never had a value ({threshold}): check its metric and labels."
        )
    return f"The alert's expression {verb} {extreme(values):.4g}; {threshold}."
