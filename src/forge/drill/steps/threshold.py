"""How near an alert that never fired came to its threshold."""

import time

from forge.errors import CannotJudge
from forge.stack.monitor.prometheus import Prometheus
from forge.timeline.terms import Terms
from forge.usecase.model import UseCase
from forge.usecase.rules.reading import threshold_of

EXTREMES = {
    ">": ("peaked at", max),
    ">=": ("peaked at", max),
    "<": ("fell to", min),
    "<=": ("fell to", min),
    "==": ("fell to", min),
}


def peak_against_threshold(
    prometheus: Prometheus, use_case: UseCase, terms: Terms, seconds: float
) -> str:
    """A sentence, or nothing where the rule is not a comparison with a number.

    `seconds` is how long the faulty revision has served.
    """
    rule = use_case.paging(terms.alert)[0]
    # Forge's own restart harms users too, and stays in the rule's window for a while.
    seconds -= use_case.rule_set.looks_back(rule) + 4 * terms.interval_seconds
    seconds = max(seconds, terms.interval_seconds)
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
    said = f"The alert's expression {verb} {extreme(values):.4g}; {threshold}."
    passed = extreme(*values, limit.value) != limit.value and limit.operator != "=="
    return said + f" It must stay past that for {rule.waits():g} s." * bool(passed and rule.waits())
