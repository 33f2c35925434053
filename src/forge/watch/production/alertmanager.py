"""Whether people want to hear of an alert. Only Alertmanager knows, and no answer is no yes."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache
from typing import Annotated, Any, Literal

import yaml
from pydantic import BaseModel, FailFast, TypeAdapter

from forge.errors import BadInput, CannotJudge
from forge.stack.monitor.prometheus import Prometheus, Send, ask_json
from forge.watch.incident import SentLabels
from forge.watch.production.mute_times import Labels, muter
from forge.watch.production.rules import MALFORMED
from forge.yaml_files import safe_load

ALERTS = "/api/v2/alerts"
REMEDY = "Name it in [live.alertmanager], or set silences = false under [live] if you have none."
# In Prometheus's settings, as it writes them: its `alerting` section, and a way to any server.
ALERTING, A_SERVER = (
    re.compile(r"(?m)^alerting:\n(?: .*\n)*"),
    re.compile(r"(?m)(_sd_configs|targets):$"),
)


@dataclass(frozen=True)
class Hold:
    """Why an alert that fires is not acted on."""

    status: Literal["silenced", "unsure"]
    why: str


class _Status(BaseModel):
    state: str
    silencedBy: list[str] | None = None
    inhibitedBy: list[str] | None = None


class _Alert(BaseModel):
    labels: SentLabels
    status: _Status


_LISTED = TypeAdapter(Annotated[list[_Alert], FailFast()])


@dataclass
class _Alike:
    """Alertmanager's alerts that have the same name, and the same names of labels."""

    alerts: list[tuple[Labels, Hold | None]] = field(default_factory=list)
    # So that a storm takes no quadratic time.
    _by_values: dict[tuple[str, ...], dict[tuple[str, ...], set[Hold | None]]] = field(
        default_factory=dict
    )

    def agreeing(self, labels: Labels) -> set[Hold | None]:
        """On the way to Alertmanager, labels are added and dropped."""
        shared = tuple(name for name in self.alerts[0][0] if name in labels)
        if shared not in self._by_values:
            index = self._by_values[shared] = {}
            for own, hold in self.alerts:
                index.setdefault(tuple(own[name] for name in shared), set()).add(hold)
        return self._by_values[shared].get(tuple(labels[name] for name in shared), set())


@dataclass(frozen=True)
class Silences:
    """What the Alertmanagers hold at one moment. `alerts` is None where there are none to ask."""

    alerts: Mapping[str, Mapping[frozenset[str], _Alike]] | None = None
    blind: str | None = None

    def hold(self, labels: Labels) -> Hold | None:
        if self.alerts is None:
            return Hold("unsure", self.blind) if self.blind else None
        alike = self.alerts.get(labels.get("alertname", ""), {}).values()
        if not (found := {hold for it in alike for hold in it.agreeing(labels)}):
            return Hold("unsure", "Alertmanager does not have it, so it may be silenced.")
        return min(filter(None, found), key=lambda it: it.why, default=None)


@dataclass(frozen=True)
class Alertmanagers:
    """The one that is `named`, or else those that Prometheus sends to, reached by `connect`."""

    named: Send | None
    connect: Callable[[str], Send]

    def silences(self, prometheus: Prometheus) -> Silences:
        alerts = dict[str, dict[frozenset[str], _Alike]]()
        try:
            servers = {"Alertmanager": self.named} if self.named else self._found(prometheus)
            for name, send in servers.items():
                for labels, hold in _alerts(name, send):
                    own = alerts.setdefault(labels.get("alertname", ""), {})
                    own.setdefault(frozenset(labels), _Alike()).alerts.append((labels, hold))
        except CannotJudge as error:
            return Silences(
                blind=f"What is silenced is unknown. {error} {REMEDY * (not self.named)}".strip()
            )
        return Silences(alerts if servers else None)

    def _found(self, prometheus: Prometheus) -> dict[str, Send]:
        try:
            active = prometheus.get("/api/v1/alertmanagers")["data"]["activeAlertmanagers"] or ()
            if urls := sorted(re.sub(r"/api/v\d/alerts$", "", it["url"]) for it in active):
                return {f"The Alertmanager at {url}": self.connect(url) for url in urls}
            settings = prometheus.get("/api/v1/status/config")["data"]["yaml"]
            if any(A_SERVER.search(section) for section in ALERTING.findall(settings)):
                raise CannotJudge("Prometheus is set to use an Alertmanager, and has found none.")
        except MALFORMED:
            raise CannotJudge("Prometheus does not say where its Alertmanager is.") from None
        return {}


def _alerts(name: str, send: Send) -> Iterator[tuple[Labels, Hold | None]]:
    try:
        status = ask_json(name, send, "/api/v2/status")
        if (status.get("cluster") or {}).get("status") == "settling":
            raise CannotJudge(f"{name} has just started, and may lack its peers' silences.")
        config = status["config"]["original"]
        muted = muter(_parsed(config), datetime.now(UTC)) if "time_intervals:" in config else None
        alerts: Sequence[_Alert] = _LISTED.validate_python(ask_json(name, send, ALERTS))
        for it in alerts:
            yield it.labels, _hold(it.status, bool(muted and muted(it.labels)))
    except (*MALFORMED, BadInput, OSError, re.error, yaml.YAMLError) as error:
        raise CannotJudge(f"{name} gave an answer that cannot be read: {error!r:.200}.") from None


def _hold(status: _Status, muted: bool) -> Hold | None:
    if status.silencedBy:
        return Hold("silenced", f"It is silenced in Alertmanager, by {status.silencedBy[0]:.80}.")
    if status.inhibitedBy:
        return Hold("silenced", "It is inhibited in Alertmanager, by another alert.")
    if muted or status.state == "suppressed":
        return Hold("silenced", "It is muted in Alertmanager, by a time interval.")
    return None if status.state == "active" else Hold("unsure", "Alertmanager has yet to sort it.")


@lru_cache(maxsize=4)
def _parsed(config: str) -> Any:
    return safe_load(config, "Its configuration")
