"""What a responder can read beside the services' own metrics and logs."""

import json
import threading
from collections.abc import Callable
from contextlib import suppress

from forge.errors import ForgeError
from forge.masking import Masker
from forge.stack.databases.database import SLOW_QUERIES
from forge.stack.layout import Layout
from forge.stack.links.control import Links
from forge.stack.monitor import traffic
from forge.stack.monitor.archive import Archive
from forge.stack.monitor.past import Deploy, Story
from forge.stack.monitor.servers import MonitorServers
from forge.stack.monitor.spans import SPAN_LOG

MOST_SLOWEST, MOST_SPANS = 5, 5000


class Signals:
    def __init__(
        self,
        layout: Layout,
        links: Links,
        monitor: MonitorServers,
        archive: Archive,
        masker: Callable[[], Masker],
    ) -> None:
        self._layout, self._links, self._monitor = layout, links, monitor
        self.archive, self._masker = archive, masker
        self._publishing = threading.Lock()

    def publish_traffic(self) -> None:
        with self._publishing, suppress(ForgeError, OSError):
            self.log(traffic.ACCESS_LOG, traffic.access_log(self._links.unlogged()))
            traffic.push(self._monitor.prometheus_port, self._links.counts())

    def log(self, name: str, lines: str) -> None:
        if lines:
            # A new run may replace the folder at any moment.
            with suppress(OSError), (self._layout.logs / name).open("a", encoding="utf-8") as log:
                log.write(self._masker()(lines))

    def make_up_past(self, story: Story, in_the_log: bool) -> None:
        self.archive.tell(story)
        if in_the_log:
            earlier = traffic.earlier_log(self._lines(traffic.ACCESS_LOG), story)
            self.log(f"{traffic.ACCESS_LOG}.1", earlier)

    def announce(self, deploy: Deploy) -> None:
        self.archive.add(deploy)

    def slowest(self, seconds: float) -> tuple[tuple[str, str, float], ...]:
        """Queries of the last seconds, and spans: each with its service and its longest time."""
        asked = f"max by (service, query) (max_over_time({SLOW_QUERIES}[{round(seconds) + 1}s]))"
        queries = {
            (labels["service"], labels["query"]): it or 0
            for labels, it in self._monitor.prometheus.query(asked)
        }
        spans: dict[tuple[str, str], float] = {}
        for line in self._lines(SPAN_LOG)[-MOST_SPANS:]:
            with suppress(ValueError):
                span = json.loads(line)
                key = str(span["service"] or ""), f"span {span['name']}"
                spans[key] = max(spans.get(key, 0), span["ms"] / 1000)
        return tuple(
            (*key, round(own[key], 3))
            for own in (queries, spans)
            for key in sorted(own, key=own.__getitem__, reverse=True)[:MOST_SLOWEST]
        )

    def _lines(self, name: str) -> list[str]:
        log = self._layout.logs / name
        return log.read_text(encoding="utf-8", errors="replace").split("\n") if log.exists() else []
