"""What crosses the links, as metrics and as an access log: signals that any service has."""

import struct
import time
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from forge.stack import http

ACCESS_LOG = "links.access.log"
REQUESTS, SECONDS = "link_requests_total", "link_request_seconds_total"
HEADERS = {"Content-Type": "application/x-protobuf", "Content-Encoding": "snappy"}
Link = Mapping[str, Any]


def push(prometheus: int, links: Sequence[Link]) -> None:
    """Written, since a scrape would add to the `up` that a user's rules read. Raises OSError."""
    now = _number(round(1000 * time.time()))
    request = b"".join(
        _field(1, _labels(labels) + _field(2, b"\x09" + struct.pack("<d", value) + b"\x10" + now))
        for labels, value in _series(links)
    )
    if request:
        # Snappy's form for bytes that are kept as they are.
        body = _number(len(request)) + b"\xfc" + struct.pack("<I", len(request) - 1) + request
        http.request(prometheus, "/api/v1/write", "POST", body, HEADERS, timeout=1)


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
        f"{datetime.fromtimestamp(t, UTC).isoformat(timespec='milliseconds')} {id or '-'} "
        f'{caller.strip("()")} -> {callee} "{request}" {status} {1000 * seconds:.0f}ms\n'
        for t, id, caller, callee, request, status, seconds in calls
    )


def _series(links: Sequence[Link]) -> Iterator[tuple[dict[str, str], float]]:
    for link in links:
        ends = {"caller": link["caller"].strip("()"), "callee": link["callee"]}
        for name in ("connections", "bytes_sent", "bytes_received"):
            yield {"__name__": f"link_{name}_total", **ends}, link[name]
        for route, it in link["routes"].items():
            yield {"__name__": SECONDS, **ends, "route": route}, it["seconds"]
            for status, count in it["statuses"].items():
                yield {"__name__": REQUESTS, **ends, "route": route, "status": status}, count


def _labels(labels: Mapping[str, str]) -> bytes:
    pairs = ((name.encode(), it.encode(errors="replace")) for name, it in sorted(labels.items()))
    return b"".join(_field(1, _field(1, name) + _field(2, value)) for name, value in pairs)


def _field(number: int, content: bytes) -> bytes:
    return _number(number << 3 | 2) + _number(len(content)) + content


def _number(value: int) -> bytes:
    """Seven bits to a byte, as both protobuf and Snappy write one."""
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _number(value >> 7)
