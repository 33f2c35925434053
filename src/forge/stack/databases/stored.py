"""A running stack's database servers, and their metrics."""

import threading
import time
from collections.abc import Iterator

from prometheus_client import Metric, generate_latest

from forge.errors import CannotJudge
from forge.stack.addresses import Addresses
from forge.stack.databases.database import Sample, Server
from forge.stack.databases.table import KINDS
from forge.stack.http import HttpReply
from forge.usecase.schema import StackFile

READING_SECONDS, STALE_SECONDS = 0.5, 3


def servers(spec: StackFile, at: Addresses) -> dict[str, Server]:
    """A new client of each."""
    return {name: KINDS[it.kind](at.url(name)) for name, it in spec.services.items() if it.kind}


class Exporters:
    def __init__(self, spec: StackFile, at: Addresses) -> None:
        self._exporters = {name: _Exporter(it) for name, it in servers(spec, at).items()}

    def answer(self, method: str, target: str, body: bytes) -> HttpReply:
        """A scrape of /NAME."""
        if not (exporter := self._exporters.get(target[1:])):
            return HttpReply(404, b"", "text/plain")
        return HttpReply(200, generate_latest(exporter), "text/plain; version=0.0.4")


class _Exporter:
    """It reads apart from the scrapes, which a slow database must not hold up."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._latest: tuple[float, list[Sample]] = 0, []
        threading.Thread(target=self._follow, daemon=True).start()

    def collect(self) -> Iterator[Metric]:
        read_at, samples = self._latest
        up = time.monotonic() - read_at < STALE_SECONDS
        found: dict[str, Metric] = {}
        for name, labels, value in [(self._server.UP, {}, float(up)), *samples * up]:
            found.setdefault(name, Metric(name, name, "unknown")).add_sample(name, labels, value)
        return iter(found.values())

    def _follow(self) -> None:
        while True:
            try:
                samples = self._server.metrics()
                self._latest = time.monotonic(), samples
            except (CannotJudge, LookupError):
                self._latest = 0, []
            time.sleep(READING_SECONDS)
