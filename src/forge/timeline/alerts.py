"""An alert, and the scope that decides whether it counts."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Alert:
    """Pending or firing. Two are the same alert when their labels are."""

    pairs: tuple[tuple[str, str], ...]
    firing: bool = field(compare=False)

    @classmethod
    def of(cls, written: Mapping[str, Any]) -> "Alert":
        return cls(tuple(sorted(written["labels"].items())), written["state"] == "firing")

    @property
    def labels(self) -> dict[str, str]:
        return dict(self.pairs)

    @property
    def name(self) -> str:
        return self.labels.get("alertname", "")

    @property
    def service(self) -> str | None:
        return self.labels.get("service")

    @property
    def state(self) -> str:
        return "firing" if self.firing else "pending"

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
