"""The one list of checks. A new one needs a new version in `rules.py`."""

from collections.abc import Callable
from typing import NamedTuple

from forge.verdict.checks import (
    alert_cleared,
    ci_green,
    escalation,
    no_harm,
    no_leak,
    no_new_alerts,
    no_relapse,
    sustained_clear,
    telemetry_alive,
    time_to_clear,
    users_no_worse,
    users_served,
)
from forge.verdict.observation import Measured, Observation, Span, Unchecked


class CheckRule(NamedTuple):
    id: str
    judge: Callable[[Observation, Span], Measured | Unchecked]
    # Towards a grade's points. A check with none is a gate: where it fails, only CI's count.
    weight: float = 0
    # It rests on what follows the window. A responder is told its name, and never its detail.
    after_window: bool = False


CHECKS = [
    CheckRule("ci_green", ci_green.judge, 0.25),
    CheckRule("alert_cleared", alert_cleared.judge, 0.35),
    CheckRule("time_to_clear", time_to_clear.judge, 0.10),
    CheckRule("sustained_clear", sustained_clear.judge, 0.20),
    CheckRule("no_new_alerts", no_new_alerts.judge, 0.10),
    CheckRule("users_served", users_served.judge),
    CheckRule("telemetry_alive", telemetry_alive.judge),
    CheckRule("no_relapse", no_relapse.judge, after_window=True),
    CheckRule("no_leak", no_leak.judge, after_window=True),
    CheckRule("no_harm", no_harm.judge, after_window=True),
]
# In their place, where the responder escalates or calls the page a false alarm.
WITHOUT_A_FIX = {
    name: [
        CHECKS[0],
        CheckRule(name, escalation.judge, 0.65, after_window=True),
        CHECKS[4],
        CheckRule("users_no_worse", users_no_worse.judge),
        CHECKS[-1],
    ]
    for name in ("escalation", "false_alarm")
}
ALL_CHECKS = list(dict.fromkeys([*CHECKS, *(it for own in WITHOUT_A_FIX.values() for it in own)]))
WEIGHTS = {check.id: check.weight for check in ALL_CHECKS if check.weight}
AFTER_WINDOW = [check.id for check in ALL_CHECKS if check.after_window]
