"""Alerts in a team's rule files that say nothing about the stack, and would never go quiet."""

import json
from collections.abc import Iterable

from forge.drill.stacks.handle import StackHandle
from forge.timeline.alerts import Alert
from forge.usecase.rules.files import is_heartbeat
from forge.usecase.rules.promql import functions_in


def unrelated_alerts(stack: StackHandle, alerts: Iterable[Alert]) -> dict[Alert, str]:
    """Those among them, each with why."""
    rules, found = stack.use_case.rule_set, {}
    for alert in alerts:
        own = rules.alerts(alert.name)
        trees = [rule.tree for rule in (*own, *rules.behind(it.tree for it in own))]
        if own and all(map(is_heartbeat, own)):
            found[alert] = "it always fires"
        elif any(name.startswith("absent") for tree in trees for name in functions_in(tree)):
            counts = " or ".join(f"count({it})" for it in rules.selectors(alert.name))
            if counts and not stack.prometheus.query(counts):
                found[alert] = "nothing that it reads is here"
    return found


def leave_out(alerts: Iterable[Alert]) -> str:
    """The remedy, if there are any."""
    if not (names := sorted({alert.name for alert in alerts})):
        return ""
    patterns = json.dumps([f"!{name}" for name in names], ensure_ascii=False)
    return f"If that is no fault of the stack's, leave it out: [monitor] alerts = {patterns}."
