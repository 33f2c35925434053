"""Where a running stack's parts listen."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from forge.stack.ports import LOOPBACK, Ports, url
from forge.usecase import placeholders
from forge.usecase.model import EDGE_TARGET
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
    edge: int | None = None

    @classmethod
    def allocate(cls, spec: StackFile, ports: Ports, edge: bool = False) -> "Addresses":
        services = {name: ports.take() for name in spec.services}
        metrics = dict(services)
        for name, service in spec.services.items():
            if service.metrics_port or "metrics_port" in placeholders.used(service.texts):
                metrics[name] = ports.take()
        found = cls(services, metrics, *(ports.take() for _ in range(5)))
        return replace(found, edge=ports.take()) if edge else found

    def moved(self, names: Iterable[str], ports: Ports) -> "Addresses":
        """With new ports for further copies of these services."""
        services, metrics = dict(self.services), dict(self.metrics)
        for name in names:
            apart = metrics.get(name) != services.get(name)
            services[name] = ports.take()
            metrics[name] = ports.take() if apart else services[name]
        return replace(self, services=services, metrics=metrics)

    def values(self, service: str | None = None) -> dict[str, str]:
        """The placeholders that name ports and URLs, as one service or an outsider sees them."""
        values = {f"port:{name}": str(port) for name, port in self.services.items()}
        values |= {f"url:{name}": url(port) for name, port in self.services.items()}
        values |= {f"host:{name}": LOOPBACK for name in self.services}
        if service:
            values["host"] = LOOPBACK
            values["port"] = str(self.services[service])
            values["metrics_port"] = str(self.metrics[service])
        return values

    def scrapes(self, spec: StackFile) -> list[dict[str, Any]]:
        def job(name: str, port: int, path: str, own: Mapping[str, str]) -> dict[str, Any]:
            labels = {**spec.monitor.labels, **own, "service": name}
            target = {"targets": [f"{LOOPBACK}:{port}"], "labels": labels}
            return {"job_name": name, "metrics_path": path, "static_configs": [target]}

        jobs = [
            job(name, self.metrics[name], service.metrics, service.labels)
            for name, service in spec.services.items()
            if service.metrics
        ]
        if self.edge:
            # Its series name the service that was called.
            jobs.append(job(EDGE_TARGET, self.edge, "/metrics", {}) | {"honor_labels": True})
        return jobs


NO_STACK = Addresses({}, {}, 0, 0, 0, 0, 0)
