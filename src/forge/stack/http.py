"""One HTTP request to a server on loopback. No proxy setting can redirect it."""

from collections.abc import Mapping
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException

from forge.stack.ports import LOOPBACK

MAX_REPLY_BYTES = 32 << 20
FORM = {"Content-Type": "application/x-www-form-urlencoded"}


@dataclass(frozen=True)
class HttpReply:
    status: int
    body: bytes
    content_type: str


def request(
    port: int,
    path: str,
    method: str = "GET",
    body: bytes | None = None,
    headers: Mapping[str, str] | None = None,
    timeout: float = 3,
) -> HttpReply:
    """Raises OSError for every failure to get a reply."""
    connection = HTTPConnection(LOOPBACK, port, timeout=timeout)
    try:
        connection.request(method, path, body, dict(headers or {}))
        reply = connection.getresponse()
        return HttpReply(
            reply.status, reply.read(MAX_REPLY_BYTES), reply.getheader("Content-Type", "")
        )
    except HTTPException as error:
        raise ConnectionError(f"a broken reply ({type(error).__name__})") from None
    finally:
        connection.close()
