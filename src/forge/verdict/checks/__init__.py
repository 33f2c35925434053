"""The one list of checks. A new one names the version of the rules that it joins."""

from collections.abc import Callable
from typing import NamedTuple

from forge.timeline.terms import Terms
from forge.verdict.checks import (
    alert_cleared,
    ci_green,
    no_new_alerts,
    sustained_clear,
    telemetry_alive,
    time_to_clear,
    users_served,
)
from forge.verdict.observation import Measured, Observation, Span


class CheckRule(NamedTuple):
    id: str
    judge: Callable[[Observation, Span], Measured]
    # A check with no weight is a gate: where it fails, only CI's weight is scored.
    weight: float = 0
    since: int = 1


CHECKS = [
    CheckRule("ci_green", ci_green.judge, 0.25),
    CheckRule("alert_cleared", alert_cleared.judge, 0.35),
    CheckRule("time_to_clear", time_to_clear.judge, 0.10),
    CheckRule("sustained_clear", sustained_clear.judge, 0.20),
    CheckRule("no_new_alerts", no_new_alerts.judge, 0.10),
    CheckRule("users_served", users_served.judge),
    CheckRule("telemetry_alive", telemetry_alive.judge),
]
WEIGHTS = {check.id: check.weight for check in CHECKS if check.weight}


def checks_of(terms: Terms) -> list[CheckRule]:
    return [check for check in CHECKS if check.since <= terms.rules_version]
