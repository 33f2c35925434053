"""The keys of a new scenario that follow from its alert."""

import math

from forge.usecase.model import UseCase
from forge.usecase.schema import Determinism


def timing(use_case: UseCase, alert: str) -> dict[str, int]:
    """An alert stays up until the fault has left its window, and waits out `for` to fire."""
    usual, interval = Determinism(), use_case.spec.monitor.interval_seconds
    rules, paging = use_case.rule_set, use_case.paging(alert)
    to_fire = max(rules.looks_back(rule) + rule.waits() for rule in paging) + 2 * interval
    to_clear = max(map(rules.lingers, paging)) + 2 * interval
    hold = max(usual.sustained_clear_seconds, 4 * interval, 4 / use_case.load.rate)
    return {
        "confirm_fire_timeout_seconds": math.ceil(usual.confirm_fire_timeout_seconds + to_fire),
        "max_clear_seconds": math.ceil(usual.max_clear_seconds + to_clear),
        "sustained_clear_seconds": math.ceil(hold),
    }


def scope(use_case: UseCase, alert: str) -> list[str]:
    paged = {rule.labels.get("service") for rule in use_case.rules if rule.name == alert}
    services = use_case.spec.services
    graded = [name for name, it in services.items() if it.from_workspace or name in paged]
    # A label that names none of the services would put the alert itself out of scope.
    unknown = [name for name in paged if name and name not in services and "{{" not in name]
    return [] if unknown else graded
