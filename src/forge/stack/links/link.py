"""One caller's way to one callee: what has crossed it, and how it is spoiled."""

import random
import re
from collections import Counter, deque
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any, Literal

# The caller that stands for the load.
USERS = "(users)"
MOST_ROUTES, OTHER_ROUTES = 200, "other"
MOST_CALLS, MOST_UNLOGGED, MOST_BODY_BYTES = 10_000, 300, 1 << 16
# A segment with a digit in it, other than a version.
ID = re.compile(r"(?<=/)(?!v\d+(?:/|$))[^/\d]*+\d[^/]*+")


@dataclass(frozen=True)
class Spoiling:
    """What happens to a share of the requests. Outside HTTP, to what follows each answer."""

    how: Literal["delay", "errors", "resets", "hang", "reshapes", "lost answers"]
    share: float = 1
    seconds: float = 0
    status: int = 503
    # Such as "POST /charges*".
    route: str | None = None


@dataclass
class Call:
    """An HTTP request. With a status of 0, it got no answer."""

    began: float
    method: str = ""
    target: str = ""
    status: int = 0
    seconds: float = 0
    # Only while the link records, and cut at MOST_BODY_BYTES. One character stands for one byte.
    request: str = ""
    # Their names, in lower case. Only while the link records.
    headers: list[str] = field(default_factory=list)
    # From X-Request-Id, in the request or in its answer.
    id: str = ""
    # Its idempotency key.
    key: str = ""

    @property
    def route(self) -> str:
        return f"{self.method} {ID.sub('{id}', self.target.partition('?')[0][:200])}"


@dataclass
class RouteCounts:
    statuses: Counter[int] = field(default_factory=Counter)
    seconds: float = 0


class Link:
    def __init__(self) -> None:
        self.spoil([], "")
        self.begin(record=False)

    def begin(self, record: bool) -> None:
        """Count from nothing."""
        self.connections = self.bytes_sent = self.bytes_received = 0
        self.routes: dict[str, RouteCounts] = {}
        self.records = record
        self.calls: deque[Call] = deque(maxlen=MOST_CALLS)
        self.unlogged: deque[Call] = deque(maxlen=MOST_UNLOGGED)

    def spoil(self, spoilings: list[Spoiling], seed: str) -> None:
        self.spoilings, self._chance = spoilings, random.Random(seed)

    def draw(self, request: str | None) -> list[Spoiling]:
        """What is to happen to a request, given as its method and path if it is HTTP."""
        return [
            it
            for it in self.spoilings
            if (not it.route or fnmatchcase(request or "", it.route))
            and self._chance.random() < it.share
        ]

    def count(self, call: Call) -> None:
        if (route := call.route) not in self.routes and len(self.routes) >= MOST_ROUTES:
            route = OTHER_ROUTES
        counts = self.routes.get(route) or self.routes.setdefault(route, RouteCounts())
        counts.statuses[call.status] += 1
        counts.seconds += call.seconds
        self.unlogged.append(call)
        if self.records:
            self.calls.append(call)

    def summary(self) -> dict[str, Any]:
        routes = {
            route: {
                "requests": it.statuses.total(),
                "statuses": {str(status): count for status, count in sorted(it.statuses.items())},
                "seconds": round(it.seconds, 4),
            }
            for route, it in sorted(self.routes.items())
        }
        totals = ("connections", "bytes_sent", "bytes_received")
        return {name: getattr(self, name) for name in totals} | {"routes": routes}
