"""An alert, and the scope that decides whether it counts."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Alert:
    """Two are the same alert when their labels are."""

    labels: Mapping[str, str]
    # "pending" or "firing"
    state: str = field(compare=False)

    def __hash__(self) -> int:
        return hash(frozenset(self.labels.items()))

    @property
    def name(self) -> str:
        return self.labels.get("alertname", "")

    @property
    def service(self) -> str | None:
        return self.labels.get("service")

    @property
    def firing(self) -> bool:
        return self.state == "firing"

    def __str__(self) -> str:
        return f"{self.name} on {self.service}" if self.service else self.name


@dataclass(frozen=True)
class Scope:
    """The graded services. With none, everything is graded."""

    services: tuple[str, ...] = ()

    def covers(self, service: str | None) -> bool:
        return not self.services or not service or service in self.services

    def exemption(self, alert: Alert) -> str | None:
        if alert.labels.get("role") == "ambient":
            return "ambient"
        return None if self.covers(alert.service) else "out of scope"

    def counts(self, alert: Alert) -> bool:
        return self.exemption(alert) is None

    def __str__(self) -> str:
        return ", ".join(self.services) or "global"
