"""The Prometheus that responders query: a made-up past, and a copy of what the stack's has seen.

The stack's own never holds a made-up sample, so no alert or verdict can rest on one. This one is
started by the first query, and brought up to date by each.
"""

import threading
import time
import traceback
from functools import partial
from itertools import chain

from forge.errors import ForgeError
from forge.stack import http
from forge.stack.monitor import remote_write, views
from forge.stack.monitor.past import Deploy, Labels, Past, Samples, Story
from forge.stack.monitor.servers import MonitorServers

EVERYTHING = '{__name__=~".+"}'
# Of a long wait between two queries, all but the end is copied more sparsely.
EXACT_SECONDS, MOST_STEPS = 30, 150
FRESH_SECONDS, WRITE_SECONDS = 0.1, 20
# A scrape's samples bear the time at which it began.
LATE_SECONDS = 2


class Archive:
    def __init__(self, servers: MonitorServers, port: int) -> None:
        self._servers, self._port, self._lock = servers, port, threading.Lock()
        self._past: Past | None = None
        self._deploys: list[Deploy] = []
        # Up to when it has been copied to. Zero while it has not started.
        self._copied = 0.0

    def tell(self, story: Story | None) -> None:
        """With none, queries go to the stack's own Prometheus."""
        with self._lock:
            self._servers.stop_archive()
            self._past, self._copied = Past(story) if story else None, 0
            self._deploys = list(story.deploys) if story else []

    def add(self, deploy: Deploy) -> None:
        self._deploys.append(deploy)

    def answer(self, method: str, target: str, body: bytes) -> http.HttpReply:
        port = self._servers.prometheus_port
        with self._lock:
            if self._past and views.reads_series(target):
                try:
                    self._catch_up(self._past)
                    port = self._port
                except (ForgeError, OSError):
                    # As with too many series to copy. A responder must still see the present.
                    traceback.print_exc()
                    self._past = None
                    self._servers.stop_archive()
        return views.forward_to(port)(method, target, body)

    def _catch_up(self, past: Past) -> None:
        if time.time() - self._copied < FRESH_SECONDS:
            return
        write = partial(remote_write.write, self._port, timeout=WRITE_SECONDS)
        if not self._copied:
            self._servers.start_archive(self._port)
            since, until = past.story.healthy
            made_up = past.made_up(self._read(until - since, until))
            write(chain(made_up, past.changes(self._deploys, past.times)))
            self._copied = since
        now, times = time.time(), list[float]()
        if (skipped := now - EXACT_SECONDS - self._copied) > LATE_SECONDS:
            step = max(1, round(skipped / MOST_STEPS))
            write(past.joined(self._read(skipped, now - EXACT_SECONDS, f":{step}s")))
            times = [self._copied + it for it in range(step, int(skipped), step)]
        seconds = min(now - self._copied, EXACT_SECONDS) + LATE_SECONDS
        current = [labels for labels, _ in self._servers.prometheus.query(EVERYTHING)]
        write(past.joined(self._read(seconds, now)))
        write(chain(past.ended(current, now), past.changes(self._deploys, [*times, now])))
        self._copied = now

    def _read(self, seconds: float, until: float, step: str = "") -> list[tuple[Labels, Samples]]:
        form = {"query": f"{EVERYTHING}[{round(1000 * seconds)}ms{step}]", "time": f"{until:.3f}"}
        rows = self._servers.prometheus.get("/api/v1/query", form)["data"]["result"]
        return [(it["metric"], [(t, float(value)) for t, value in it["values"]]) for it in rows]
