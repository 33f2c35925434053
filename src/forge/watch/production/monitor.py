"""What the user's Prometheus says of an alert. It alone decides that one fires, or has cleared."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from forge.errors import CannotJudge
from forge.incident.brief import Trigger
from forge.stack.monitor.prometheus import Evaluation, Prometheus, Target
from forge.timeline.alerts import Alert
from forge.usecase.live.schema import Live
from forge.watch.incident import LiveIncident, Notice, lasting, stamp
from forge.watch.production.alertmanager import Alertmanagers, Silences
from forge.watch.production.rules import Active, RuleState, read_rules


@dataclass(frozen=True)
class AlertStatus:
    """`unsure` is pending, or a server unable to say; `unknown` is an alert with no rule."""

    status: Literal["firing", "silenced", "quiet", "unsure", "unknown"]
    detail: str
    alert: Active | None = None


@dataclass(frozen=True)
class View:
    """The alerting rules at one moment, by name; or why there is no view."""

    at: float
    rules: Mapping[str, Sequence[RuleState]]
    blind: str | None = None
    silences: Silences = field(default_factory=Silences)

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
            return self._unless_held(incident, firing)
        if trouble := next((rule.trouble for rule in rules if rule.trouble), None):
            return AlertStatus("unsure", trouble)
        if own:
            return AlertStatus("unsure", f"{name} is only pending.")
        return AlertStatus("quiet", f"{name} is not firing.")

    def _unless_held(self, incident: LiveIncident, firing: Sequence[Active]) -> AlertStatus:
        # A delivery has the external labels, which tell this alert from another cluster's.
        delivered = lasting(incident.labels)
        holds = [self.silences.hold({**delivered, **it.labels}) for it in firing]
        if heard := [alert for alert, hold in zip(firing, holds, strict=True) if not hold]:
            first = min(heard, key=lambda it: it.since)
            return AlertStatus("firing", f"{incident.alert} is firing.", first)
        hold = min(filter(None, holds), key=lambda it: it.status)
        return AlertStatus(hold.status, hold.why)


@dataclass(frozen=True)
class LiveMonitor(Prometheus):
    """Shared with other teams, so only the rule of `alert` has to be sound and fresh."""

    live: Live
    silencers: Alertmanagers | None
    alert: str = ""

    def about(self, alert: str) -> "LiveMonitor":
        return replace(self, alert=alert)

    def view(self) -> View:
        """What to act on, or not. Alertmanager is asked only while there is something to act on."""
        view = self._rules()
        if self.silencers and any(self.live.takes(it.labels) for it in view.firing()):
            return replace(view, silences=self.silencers.silences(self))
        return view

    def _rules(self) -> View:
        at = time.time()
        try:
            return View(at, read_rules(self.get, at))
        except CannotJudge as error:
            return View(at, {}, str(error))

    def evaluation(self) -> Evaluation:
        """A silence is no recovery, so it plays no part here."""
        view = self._rules()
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
        return [Target(labels.get(label, ""), up == 1, time.time(), "") for labels, up in found]


def trigger_of(alert: Active, live: Live) -> Trigger:
    return Trigger(live.relabelled(alert.labels), alert.annotations, stamp(alert.since))


def _is(alert: Active, incident: LiveIncident, live: Live) -> bool:
    if incident.trigger:
        return lasting(incident.trigger.labels).items() <= live.relabelled(alert.labels).items()
    # On the way to Alertmanager, labels are added and dropped.
    same = all(incident.labels.get(name, value) == value for name, value in alert.labels.items())
    return same and live.takes(alert.labels)
