"""What crosses the links, as metrics and as an access log: signals that any service has."""

import random
import time
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from forge.stack.monitor import remote_write
from forge.stack.monitor.past import Story

ACCESS_LOG = "links.access.log"
REQUESTS, SECONDS = "link_requests_total", "link_request_seconds_total"
EARLIER_SECONDS, MOST_EARLIER_LINES = 11 * 60, 50_000
Link = Mapping[str, Any]


def push(prometheus: int, links: Sequence[Link]) -> None:
    """Written, since a scrape would add to the `up` that a user's rules read. Raises OSError."""
    now = (time.time(),)
    remote_write.write(prometheus, ((labels, now, [it]) for labels, it in _series(links)))


def by_route(links: Sequence[Link]) -> tuple[tuple[str, str, int, int, float], ...]:
    """Each with its link, its requests, those that failed, and their seconds."""
    return tuple(
        (
            f"{link['caller'].strip('()')} -> {link['callee']}",
            route,
            it["requests"],
            sum(n for status, n in it["statuses"].items() if not 0 < int(status) < 500),
            it["seconds"],
        )
        for link in links
        for route, it in link["routes"].items()
    )


def access_log(calls: Sequence[Sequence[Any]]) -> str:
    return "".join(
        f"{_stamp(t)} {id or '-'} "
        f'{caller.strip("()")} -> {callee} "{request}" {status} {1000 * seconds:.0f}ms\n'
        for t, id, caller, callee, request, status, seconds in calls
    )


def earlier_log(lines: Sequence[str], story: Story) -> str:
    """The healthy revision's lines over and over, at their real pace and with new ids."""
    (since, until), rng = story.healthy, random.Random(story.seed)
    first, last = _stamp(since), _stamp(until)
    own = [it.split(" ", 2) for it in lines if first <= it < last]
    if not own:
        return ""
    step = (until - since) / len(own)
    return "".join(
        f"{_stamp(since - step * (back + rng.random()))} "
        f"{id if id == '-' else rng.randbytes(len(id)).hex()[: len(id)]} {rest}\n"
        for back in range(min(int(EARLIER_SECONDS / step), MOST_EARLIER_LINES), 0, -1)
        for _, id, rest in [own[-back % len(own)]]
    )


def _stamp(t: float) -> str:
    return datetime.fromtimestamp(t, UTC).isoformat(timespec="milliseconds")


def _series(links: Sequence[Link]) -> Iterator[tuple[dict[str, str], float]]:
    for link in links:
        ends = {"caller": link["caller"].strip("()"), "callee": link["callee"]}
        for name in ("connections", "bytes_sent", "bytes_received"):
            yield {"__name__": f"link_{name}_total", **ends}, link[name]
        for route, it in link["routes"].items():
            yield {"__name__": SECONDS, **ends, "route": route}, it["seconds"]
            for status, count in it["statuses"].items():
                yield {"__name__": REQUESTS, **ends, "route": route, "status": status}, count
