"""What a run is judged by. The timeline holds them, so a verdict needs no use case."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from forge.timeline.alerts import Alert, Scope
from forge.usecase.model import Scenario, UseCase
from forge.usecase.rules import selectors


@dataclass(frozen=True)
class Terms:
    alert: str
    services: tuple[str, ...]
    targets: tuple[str, ...]
    selectors: tuple[str, ...]
    alive: str | None
    interval_seconds: float
    rate: float
    slo_seconds: float
    max_clear_seconds: float
    sustained_clear_seconds: float
    # [name, value] of the labels that tell a live alert from others of its rule.
    labels: tuple[Sequence[str], ...] = ()

    @classmethod
    def of(cls, use_case: UseCase, scenario: Scenario) -> "Terms":
        spec, scope = scenario.spec, Scope(tuple(scenario.spec.verify.services))
        scraped = [name for name, service in use_case.spec.services.items() if service.metrics]
        return cls(
            alert=spec.expected.alert,
            services=scope.services,
            targets=tuple(filter(scope.covers, scraped)),
            selectors=tuple(selectors(spec.expected.alert, use_case.rules)),
            alive=spec.verify.alive,
            interval_seconds=use_case.spec.monitor.interval_seconds,
            rate=scenario.load.rate,
            slo_seconds=scenario.load.slo_seconds,
            max_clear_seconds=spec.determinism.max_clear_seconds,
            sustained_clear_seconds=spec.determinism.sustained_clear_seconds,
        )

    @classmethod
    def read(cls, written: Mapping[str, Any]) -> "Terms":
        known = {field.name for field in fields(cls)}
        values: dict[str, Any] = {
            key: tuple(value) if isinstance(value, list) else value
            for key, value in written.items()
            if key in known
        }
        return cls(**values)

    @property
    def scope(self) -> Scope:
        return Scope(self.services)

    def expects(self, alert: Alert) -> bool:
        """The same rule may fire for a service that is not graded; that is another incident."""
        named = alert.name == self.alert and self.scope.covers(alert.service)
        return named and all(alert.labels.get(name) == value for name, value in self.labels)
