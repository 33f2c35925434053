"""Edge metrics: what users saw, for the alerts of a service that has no metrics of its own."""

import threading
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

from forge.stack import http

BOUNDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.25, 0.35, 0.5, 0.75, 1.0, 1.5, 2.5, 5.0, 10.0)
JOURNEYS, SECONDS = "edge_journeys_total", "edge_journey_seconds"


@dataclass
class _Counts:
    wrong: int = 0
    seconds: float = 0
    buckets: list[int] = field(default_factory=lambda: [0] * (len(BOUNDS) + 1))


class Edge:
    """Every series exists from the start, so that the first failure already makes a rate."""

    def __init__(self, services: Iterable[str]) -> None:
        self._counts = {name: _Counts() for name in services}
        self._lock = threading.Lock()

    def count(self, service: str, ended: Iterable[Sequence[Any]]) -> None:
        with self._lock:
            counts = self._counts.setdefault(service, _Counts())
            for _, seconds, problem in ended:
                counts.wrong += problem is not None
                counts.seconds += seconds
                counts.buckets[bisect_left(BOUNDS, seconds)] += 1

    def answer(self, method: str, target: str, body: bytes) -> http.HttpReply:
        journeys, seconds = [f"# TYPE {JOURNEYS} counter"], [f"# TYPE {SECONDS} histogram"]
        with self._lock:
            for name, counts in self._counts.items():
                label, total = f'service="{name}"', sum(counts.buckets)
                journeys.append(f'{JOURNEYS}{{{label},result="ok"}} {total - counts.wrong}')
                journeys.append(f'{JOURNEYS}{{{label},result="error"}} {counts.wrong}')
                for bound, count in zip((*BOUNDS, "+Inf"), accumulate(counts.buckets), strict=True):
                    seconds.append(f'{SECONDS}_bucket{{{label},le="{bound}"}} {count}')
                seconds.append(f"{SECONDS}_sum{{{label}}} {counts.seconds}")
                seconds.append(f"{SECONDS}_count{{{label}}} {total}")
        text = "\n".join([*journeys, *seconds, ""])
        return http.HttpReply(200, text.encode(), "text/plain; version=0.0.4")
