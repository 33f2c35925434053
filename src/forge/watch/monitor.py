"""What the user's Prometheus says of an alert. It alone decides that one fires, or has cleared."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Literal

from forge.errors import CannotJudge
from forge.incident.brief import Trigger
from forge.stack.monitor.prometheus import Evaluation, Prometheus, Target
from forge.timeline.alerts import Alert
from forge.usecase.live import Live
from forge.watch.incident import LiveIncident, Notice, lasting, stamp

# A rule is stale after this many of its own group's intervals, but never sooner than the floor.
MISSED_EVALUATIONS, STALE_FLOOR_SECONDS = 3, 10


@dataclass(frozen=True)
class Active:
    """An alert that is pending or firing."""

    labels: Mapping[str, str]
    annotations: Mapping[str, str]
    state: str
    since: float


@dataclass(frozen=True)
class RuleState:
    alerts: Sequence[Active]
    trouble: str | None


@dataclass(frozen=True)
class AlertStatus:
    """`unsure` is pending, or Prometheus unable to say; `unknown` is an alert with no rule."""

    status: Literal["firing", "quiet", "unsure", "unknown"]
    detail: str
    alert: Active | None = None


@dataclass(frozen=True)
class View:
    """The alerting rules at one moment, by name; or why there is no view."""

    at: float
    rules: Mapping[str, Sequence[RuleState]]
    blind: str | None = None

    def firing(self) -> Iterator[Notice]:
        for rule in (rule for rules in self.rules.values() for rule in rules):
            yield from (Notice(it.labels, it.since) for it in rule.alerts if it.state == "firing")

    def of(self, incident: LiveIncident, live: Live) -> AlertStatus:
        name, rules = incident.alert, self.rules.get(incident.alert, ())
        if self.blind or not self.rules:
            return AlertStatus("unsure", self.blind or "Prometheus has no alerting rule loaded.")
        if not rules:
            return AlertStatus("unknown", f"Prometheus has no rule named {name}.")
        own = [it for rule in rules for it in rule.alerts if _is(it, incident, live)]
        if firing := [alert for alert in own if alert.state == "firing"]:
            return AlertStatus("firing", f"{name} is firing.", min(firing, key=lambda it: it.since))
        if trouble := next((rule.trouble for rule in rules if rule.trouble), None):
            return AlertStatus("unsure", trouble)
        if own:
            return AlertStatus("unsure", f"{name} is only pending.")
        return AlertStatus("quiet", f"{name} is not firing.")


@dataclass(frozen=True)
class LiveMonitor(Prometheus):
    """Shared with other teams, so only the rule of `alert` has to be sound and fresh."""

    live: Live
    alert: str = ""

    def about(self, alert: str) -> "LiveMonitor":
        return replace(self, alert=alert)

    def view(self) -> View:
        at, rules = time.time(), dict[str, list[RuleState]]()
        try:
            for group in self._ask("/api/v1/rules?type=alert")["groups"]:
                for rule in (it for it in group["rules"] if "alerts" in it):
                    rules.setdefault(rule["name"], []).append(_rule(rule, group["interval"], at))
        except CannotJudge as error:
            return View(at, {}, str(error))
        except (KeyError, TypeError, ValueError) as error:
            return View(at, {}, f"Prometheus's list of rules cannot be read: {error!r}.")
        return View(at, rules)

    def evaluation(self) -> Evaluation:
        view = self.view()
        if view.blind or self.alert not in view.rules:
            raise CannotJudge(view.blind or f"Prometheus has no rule named {self.alert}.")
        for trouble in filter(None, (rule.trouble for rule in view.rules[self.alert])):
            raise CannotJudge(trouble)
        alerts = [
            Alert(self.live.relabelled(alert.labels), alert.state)
            for rules in view.rules.values()
            for rule in rules
            for alert in rule.alerts
        ]
        return Evaluation(alerts, time.time())

    def targets(self) -> list[Target]:
        """One for each service, up where all its instances are. A deploy may replace them all."""
        label = self.live.service_label
        found = self.query(f'min by ({label}) (up{{{label}!=""}})')
        return [Target(labels[label], up == 1, time.time(), "") for labels, up in found]


def trigger_of(alert: Active, live: Live) -> Trigger:
    return Trigger(live.relabelled(alert.labels), alert.annotations, stamp(alert.since))


def _is(alert: Active, incident: LiveIncident, live: Live) -> bool:
    if incident.trigger:
        return lasting(incident.trigger.labels).items() <= live.relabelled(alert.labels).items()
    # On the way to Alertmanager, labels are added and dropped.
    same = all(incident.labels.get(name, value) == value for name, value in alert.labels.items())
    return same and live.takes(alert.labels)


def _rule(written: Mapping[str, Any], interval: float, now: float) -> RuleState:
    name, trouble = written["name"], None
    age = now - _seconds(written["lastEvaluation"])
    if written["health"] == "err":
        trouble = f"Prometheus cannot evaluate {name}: {written.get('lastError')}"
    elif written["health"] != "ok":
        trouble = f"Prometheus has not evaluated {name} yet."
    elif age > max(STALE_FLOOR_SECONDS, MISSED_EVALUATIONS * interval):
        trouble = f"Prometheus last evaluated {name} {age:.0f} s ago, by this machine's clock."
    alerts = [
        Active(it["labels"], it.get("annotations") or {}, it["state"], _seconds(it["activeAt"]))
        for it in written["alerts"] or ()
        if it["state"] != "inactive"
    ]
    return RuleState(alerts, trouble)


def _seconds(written: str) -> float:
    return max(0, datetime.fromisoformat(written).timestamp())
