"""A running stack's databases: what they hold, and their metrics."""

import threading
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from prometheus_client import Metric, generate_latest

from forge.errors import CannotJudge
from forge.stack.addresses import Addresses
from forge.stack.databases import sqlite
from forge.stack.databases.database import Contents, Database, Sample, Server
from forge.stack.databases.table import KINDS
from forge.stack.http import HttpReply
from forge.usecase.schema import Service

READING_SECONDS, STALE_SECONDS = 0.5, 3


class Databases:
    def __init__(self, services: Mapping[str, Service], at: Addresses, data: Path) -> None:
        self._kinds = {name: KINDS[it.kind] for name, it in services.items() if it.kind}
        self._at, self._data = at, data
        self._exporters = {name: _Exporter(self._client(name)) for name in self._kinds}

    def found(self) -> dict[str, Database]:
        """By service, and by its path in {data} for a SQLite file."""
        files = {str(it.path.relative_to(self._data)): it for it in sqlite.files_in(self._data)}
        return {**files, **{name: self._client(name) for name in self._kinds}}

    def read(self) -> dict[str, dict[str, Contents]]:
        return {name: it.read() for name, it in self.found().items()}

    def answer(self, method: str, target: str, body: bytes) -> HttpReply:
        """A scrape of /NAME."""
        if not (exporter := self._exporters.get(target[1:])):
            return HttpReply(404, b"", "text/plain")
        return HttpReply(200, generate_latest(exporter), "text/plain; version=0.0.4")

    def _client(self, name: str) -> Server:
        return self._kinds[name](self._at.url(name))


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
