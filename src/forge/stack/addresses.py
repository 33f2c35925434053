"""Where a running stack's parts listen."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

from forge.stack.ports import LOOPBACK, Ports, url
from forge.usecase import placeholders
from forge.usecase.schema import StackFile


@dataclass(frozen=True)
class Addresses:
    services: Mapping[str, int]
    metrics: Mapping[str, int]
    prometheus: int
    alertmanager: int
    prometheus_view: int
    alertmanager_view: int
    webhook: int

    @classmethod
    def allocate(cls, spec: StackFile, ports: Ports) -> "Addresses":
        services = {name: ports.take() for name in spec.services}
        metrics = dict(services)
        for name, service in spec.services.items():
            if "metrics_port" in placeholders.used(chain(service.command, service.env.values())):
                metrics[name] = ports.take()
        return cls(services, metrics, *(ports.take() for _ in range(5)))

    def values(self, service: str | None = None) -> dict[str, str]:
        """The placeholders that name ports and URLs, as one service or an outsider sees them."""
        values = {f"port:{name}": str(port) for name, port in self.services.items()}
        values |= {f"url:{name}": url(port) for name, port in self.services.items()}
        if service:
            values["port"] = str(self.services[service])
            values["metrics_port"] = str(self.metrics[service])
        return values

    def scrapes(self, spec: StackFile) -> list[dict[str, Any]]:
        return [
            {
                "job_name": name,
                "metrics_path": service.metrics,
                "static_configs": [
                    {"targets": [f"{LOOPBACK}:{self.metrics[name]}"], "labels": {"service": name}}
                ],
            }
            for name, service in spec.services.items()
            if service.metrics
        ]
