"""Calls to other services, timed and counted."""

import time
from dataclasses import dataclass
from typing import Any

import urllib3
from prometheus_client import Counter, Summary

from ticketing import log
from ticketing.errors import Unavailable

CALLS = Counter("ticketing_calls", "Calls to other services.", ["to", "status"])
SECONDS = Summary("ticketing_call_seconds", "Their time.", ["to"])
_connections = urllib3.PoolManager(maxsize=32, retries=False)


@dataclass(frozen=True)
class Remote:
    name: str
    url: str
    timeout: float

    def call(
        self, method: str, path: str, body: Any = None, key: str | None = None
    ) -> urllib3.BaseHTTPResponse:
        headers = {"X-Request-Id": log.request_id.get() or ""}
        if key:
            headers["Idempotency-Key"] = key
        began, status = time.monotonic(), "none"
        try:
            reply = _connections.request(
                method, self.url + path, json=body, headers=headers, timeout=self.timeout
            )
            status = str(reply.status)
            return reply
        except urllib3.exceptions.HTTPError as error:
            raise Unavailable(f"{self.name}: {type(error).__name__}") from error
        finally:
            CALLS.labels(self.name, status).inc()
            SECONDS.labels(self.name).observe(time.monotonic() - began)

    def result(self, reply: urllib3.BaseHTTPResponse) -> Any:
        if reply.status >= 300:
            raise Unavailable(f"{self.name}: status {reply.status}")
        return reply.json()
