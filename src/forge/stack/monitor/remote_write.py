"""Samples written to Prometheus, in its remote write protocol."""

import struct
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from forge.stack import http

HEADERS = {"Content-Type": "application/x-protobuf", "Content-Encoding": "snappy"}
# The value that ends a series.
(STALE,) = struct.unpack("<d", struct.pack("<Q", 0x7FF0000000000002))
# A sample's size, and where its value lies in it. Any time from 1972 to 2109 takes six bytes.
SIZE, VALUE = 18, 3
BATCH_BYTES = 2 << 20
# Labels, times in seconds, and as many values.
Series = tuple[Mapping[str, str], tuple[float, ...], Sequence[float]]


def write(port: int, series: Iterable[Series], timeout: float = 1) -> None:
    """Raises OSError."""
    batch = bytearray()
    for labels, times, values in series:
        batch += _field(1, _labels(labels) + _samples(times, values))
        if len(batch) > BATCH_BYTES:
            _send(port, batch, timeout)
            batch.clear()
    if batch:
        _send(port, batch, timeout)


def _send(port: int, request: bytearray, timeout: float) -> None:
    # Snappy's form for bytes that are kept as they are.
    body = _number(len(request)) + b"\xfc" + struct.pack("<I", len(request) - 1) + request
    reply = http.request(port, "/api/v1/write", "POST", body, HEADERS, timeout)
    if reply.status != 204:
        raise ConnectionError(f"Prometheus refuses samples: {reply.body[:200]!r}")


def _samples(times: tuple[float, ...], values: Sequence[float]) -> bytearray:
    samples, packed = bytearray(_blank(times)), struct.pack(f"<{len(values)}d", *values)
    for byte in range(8):
        samples[VALUE + byte :: SIZE] = packed[byte::8]
    return samples


@lru_cache(64)
def _blank(times: tuple[float, ...]) -> bytes:
    return b"".join(
        _field(2, b"\x09" + bytes(8) + b"\x10" + _number(round(1000 * t))) for t in times
    )


def _labels(labels: Mapping[str, str]) -> bytes:
    pairs = ((name.encode(), it.encode(errors="replace")) for name, it in sorted(labels.items()))
    return b"".join(_field(1, _field(1, name) + _field(2, value)) for name, value in pairs)


def _field(number: int, content: bytes) -> bytes:
    return _number(number << 3 | 2) + _number(len(content)) + content


def _number(value: int) -> bytes:
    """Seven bits to a byte, as both protobuf and Snappy write one."""
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _number(value >> 7)
