"""Where a running stack's parts listen."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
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
    edge: int | None = None
    # The Prometheus that holds the made-up past, and where services send their spans.
    archive: int = 0
    spans: int | None = None
    # Where the router has the service's own port: each possible instance's port and metrics port.
    instances: Mapping[str, Sequence[tuple[int, int]]] = field(default_factory=dict)
    # The router's socket. With none, as in CI, there are no links.
    router: str | None = None
    # The port of each link, by caller and callee, for a caller with no network of its own.
    entrances: Mapping[tuple[str, str], int] = field(default_factory=dict)
    # Where the databases' metrics are served, and what surrounds each one's address in its URL.
    exporter: int | None = None
    logins: Mapping[str, tuple[str, str]] = field(default_factory=dict, repr=False)

    @classmethod
    def allocate(cls, spec: StackFile, ports: Ports, edge: bool = False) -> "Addresses":
        services = {name: ports.take() for name in spec.services}
        metrics = dict(services)
        for name, service in spec.services.items():
            if service.metrics_port or "metrics_port" in placeholders.used(service.texts):
                metrics[name] = ports.take()
        take, databases = ports.take, any(it.kind for it in spec.services.values())
        made = cls(services, metrics, take(), take(), take(), take(), take(), None, take(), take())
        return replace(made, edge=take() if edge else None, exporter=take() if databases else None)

    def balanced(self, spec: StackFile, ports: Ports) -> "Addresses":
        """With ports for the instances of each service that may have several."""
        instances = {}
        for name in spec.services:
            if (most := spec.most_instances(name)) > 1:
                copies = [self.moved([name], ports) for _ in range(most)]
                instances[name] = [(it.services[name], it.metrics[name]) for it in copies]
        return replace(self, instances=instances)

    def linked(self, pairs: Iterable[tuple[str, str]], router: str, ports: Ports) -> "Addresses":
        return replace(self, router=router, entrances={it: ports.take() for it in sorted({*pairs})})

    def detours(self, caller: str) -> dict[int, int]:
        """For each service's port, the entrance that this caller is to use in its place."""
        own = ((callee, port) for (by, callee), port in self.entrances.items() if by == caller)
        return {self.services[callee]: port for callee, port in own}

    def seen_by(self, caller: str) -> "Addresses":
        detours = self.detours(caller)
        return replace(
            self, services={key: detours.get(it, it) for key, it in self.services.items()}
        )

    def of_instance(self, name: str, number: int) -> "Addresses":
        """As one instance sees them: its service's ports are its own."""
        if name not in self.instances:
            return self
        port, metrics = self.instances[name][number - 1]
        return replace(
            self, services={**self.services, name: port}, metrics={**self.metrics, name: metrics}
        )

    def moved(self, names: Iterable[str], ports: Ports) -> "Addresses":
        """With new ports for further copies of these services, to which no link leads."""
        services, metrics = dict(self.services), dict(self.metrics)
        for name in names:
            apart = metrics.get(name) != services.get(name)
            services[name] = ports.take()
            metrics[name] = ports.take() if apart else services[name]
        alone: dict[str, Any] = {"instances": {}, "router": None, "entrances": {}, "spans": None}
        return replace(self, services=services, metrics=metrics, **alone)

    def url(self, name: str, address: str | None = None) -> str:
        before, after = self.logins.get(name, ("http://", ""))
        return f"{before}{address or f'{LOOPBACK}:{self.services[name]}'}{after}"

    def values(self, service: str | None = None) -> dict[str, str]:
        """The placeholders that name ports and URLs, as one service or an outsider sees them."""
        values = {f"port:{name}": str(port) for name, port in self.services.items()}
        values |= {f"url:{name}": self.url(name) for name in self.services}
        values |= {f"host:{name}": LOOPBACK for name in self.services}
        for name, instances in self.instances.items():
            for number, (port, _) in enumerate(instances, 1):
                values |= {f"port:{name}/{number}": str(port), f"url:{name}/{number}": url(port)}
        if service:
            values["host"] = LOOPBACK
            values["port"] = str(self.services[service])
            values["metrics_port"] = str(self.metrics[service])
        return values


NO_STACK = Addresses({}, {}, 0, 0, 0, 0, 0)
