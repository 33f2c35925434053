"""An HTTP proxy that lets an agent reach the hosts that the user named, and no others."""

import socket
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

from forge.stack.ports import LOOPBACK, Ports
from forge.stack.sandbox.bridge import background, pump

MAX_HEAD_BYTES = 64 << 10
Host = tuple[str, int]


@contextmanager
def proxy(allowed: Collection[Host]) -> Iterator[int]:
    """Serve on loopback for as long as the block lasts, and yield the port."""
    with Ports() as ports, socket.create_server((LOOPBACK, ports.take())) as listener:
        background(_accept, listener, allowed)
        try:
            yield listener.getsockname()[1]
        finally:
            with suppress(OSError):
                listener.shutdown(socket.SHUT_RDWR)


def _accept(listener: socket.socket, allowed: Collection[Host]) -> None:
    with suppress(OSError):
        while True:
            background(_serve, listener.accept()[0], allowed)


def _serve(client: socket.socket, allowed: Collection[Host]) -> None:
    with client, suppress(OSError):
        received = b""
        while b"\r\n\r\n" not in received and len(received) < MAX_HEAD_BYTES:
            if not (more := client.recv(4096)):
                return None
            received += more
        try:
            host, onward, reply = _read(received)
        except ValueError:
            return _refuse(client, "400 Bad Request", "This is an HTTP proxy.")
        if host not in allowed:
            return _refuse(client, "403 Forbidden", f"{host[0]}:{host[1]} is not an allowed host.")
        try:
            server = socket.create_connection(host, timeout=30)
        except OSError as error:
            return _refuse(client, "502 Bad Gateway", f"Cannot reach {host[0]}: {error}")
        with server:
            server.settimeout(None)
            server.sendall(onward)
            client.sendall(reply)
            back = background(pump, server, client)
            pump(client, server)
            back.join()
    return None


def _read(received: bytes) -> tuple[Host, bytes, bytes]:
    """Where a request goes, what to send there, and what to answer at once."""
    head, _, body = received.partition(b"\r\n\r\n")
    first, *headers = head.decode("latin-1").split("\r\n")
    method, target, version = first.split(" ")
    url = urlsplit(f"//{target}" if method == "CONNECT" else target)
    if not url.hostname:
        raise ValueError(target)
    if method == "CONNECT":
        return (url.hostname, url.port or 443), body, b"HTTP/1.1 200 OK\r\n\r\n"
    path = url._replace(scheme="", netloc="").geturl() or "/"
    kept = [line for line in headers if not line.lower().startswith(("connection:", "proxy-"))]
    # One request a connection: a client would reuse it for another host.
    lines = [f"{method} {path} {version}", *kept, "Connection: close", "", ""]
    return (url.hostname, url.port or 80), "\r\n".join(lines).encode("latin-1") + body, b""


def _refuse(client: socket.socket, status: str, text: str) -> None:
    body = f"{text}\n".encode()
    client.sendall(f"HTTP/1.1 {status}\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body)
