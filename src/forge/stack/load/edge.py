"""Edge metrics: what users saw, for the alerts of a service that has no metrics of its own."""

from collections.abc import Iterable

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest

from forge.stack.http import HttpReply

BOUNDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.25, 0.35, 0.5, 0.75, 1.0, 1.5, 2.5, 5.0, 10.0)
JOURNEYS, SECONDS = "edge_journeys_total", "edge_journey_seconds"


class Edge:
    def __init__(self, services: Iterable[str]) -> None:
        self._registry = own = CollectorRegistry()
        self._journeys = Counter(JOURNEYS, "Journeys.", ["service", "result"], registry=own)
        self._seconds = Histogram(SECONDS, "Their time.", ["service"], registry=own, buckets=BOUNDS)
        # Every series exists from the start, so that the first failure already makes a rate.
        for name in services:
            self._seconds.labels(name)
            for result in ("ok", "error"):
                self._journeys.labels(name, result)

    def count(self, service: str, ended: Iterable[tuple[float, float, str | None]]) -> None:
        for _, seconds, problem in ended:
            self._journeys.labels(service, "ok" if problem is None else "error").inc()
            self._seconds.labels(service).observe(seconds)

    def answer(self, method: str, target: str, body: bytes) -> HttpReply:
        return HttpReply(200, generate_latest(self._registry), "text/plain; version=0.0.4")
