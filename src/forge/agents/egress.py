"""An agent's way to the hosts that the user named, and to no others. It notes how each answered."""

import asyncio
import base64
import re
import socket
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

from forge.stack.links.connection import Connection
from forge.stack.ports import LOOPBACK, Ports

MAX_HEAD_BYTES = 64 << 10
Host = tuple[str, int]
STATUS = re.compile(rb"HTTP/1\.[01] ([2-5]\d\d)")
TLS_HELLO = b"\x16\x03"


@dataclass
class Contact:
    """A connection, a TLS handshake, or a POST in plain HTTP. What TLS carries cannot be seen."""

    host: Host
    began: float = field(default_factory=time.monotonic)
    answered: bool = False
    problem: str = ""


@dataclass
class Contacts:
    last: Contact | None = None
    # Whether any request is known to have had a good answer.
    served: bool = False
    refused: set[str] = field(default_factory=set)

    def trouble(self, patience: float) -> str | None:
        """What went wrong with the latest contact, if anything did."""
        if not (it := self.last):
            return None
        waited = time.monotonic() - it.began
        silent = "" if it.answered or waited < patience else f"gave no answer in {waited:.0f} s"
        return f"{it.host[0]}:{it.host[1]} {what}" if (what := it.problem or silent) else None

    def carry(self, client: socket.socket, server: socket.socket, host: Host, first: bytes) -> None:
        async def watched() -> None:
            await _Watched(self, host).carry(client, server, first)

        with server, suppress(OSError):
            asyncio.run(watched())

    def failed(self, host: Host, error: OSError) -> str:
        self.last = Contact(host, problem=f"could not be reached: {error.strerror or error}")
        return f"{host[0]} {self.last.problem}"


class _Watched(Connection):
    def __init__(self, contacts: Contacts, host: Host) -> None:
        super().__init__()
        self._contacts, self._host = contacts, host
        self._waits: Contact | None = None

    def asked(self, piece: bytes) -> None:
        if piece.startswith((b"POST ", TLS_HELLO)):
            self._contacts.last = self._waits = Contact(self._host)
        elif not piece:
            self._waits = None
        super().asked(piece)

    def answered(self, piece: bytes) -> None:
        if (asked := self._waits) and not piece.startswith(b"HTTP/1.1 100"):
            self._waits, asked.answered = None, True
            if not piece:
                asked.problem = "hung up with no answer"
            elif (status := int(it[1]) if (it := STATUS.match(piece)) else 0) >= 400:
                asked.problem = f"answered HTTP {status}"
            elif status:
                self._contacts.served = True
        super().answered(piece)


@contextmanager
def proxy(allowed: Collection[Host], contacts: Contacts | None = None) -> Iterator[int]:
    """An HTTP proxy on loopback, for as long as the block lasts. Yields its port."""
    with _listening(lambda client: _serve(client, allowed, contacts or Contacts())) as port:
        yield port


@contextmanager
def forwarder(target: int, contacts: Contacts) -> Iterator[int]:
    """A port that leads to another on this machine."""

    def forward(client: socket.socket) -> None:
        host = LOOPBACK, target
        with client:
            try:
                contacts.carry(client, socket.create_connection(host), host, b"")
            except OSError as error:
                contacts.failed(host, error)

    with _listening(forward) as port:
        yield port


@contextmanager
def _listening(serve: Callable[[socket.socket], None]) -> Iterator[int]:
    def accept() -> None:
        with suppress(OSError):
            while True:
                threading.Thread(target=serve, args=listener.accept()[:1], daemon=True).start()

    with Ports() as ports, socket.create_server((LOOPBACK, ports.take())) as listener:
        threading.Thread(target=accept, daemon=True).start()
        try:
            yield listener.getsockname()[1]
        finally:
            with suppress(OSError):
                listener.shutdown(socket.SHUT_RDWR)


def _serve(client: socket.socket, allowed: Collection[Host], contacts: Contacts) -> None:
    with client, suppress(OSError):
        head, body = _head(client)
        try:
            (method, target, version), headers = head[0].split(" "), head[1:]
            url = urlsplit(f"//{target}" if (tunnel := method == "CONNECT") else target)
            host = url.hostname or "", url.port or (443 if tunnel else 80)
        except ValueError:
            return _refuse(client, "400 Bad Request", "This is an HTTP proxy.")
        if host not in allowed:
            contacts.refused.add(name := f"{host[0]}:{host[1]}")
            return _refuse(client, "403 Forbidden", f"{name} is not an allowed host.")
        outer = _outer_proxy(host, tunnel)
        try:
            server = _connect(host, outer, tunnel)
        except OSError as error:
            return _refuse(client, "502 Bad Gateway", contacts.failed(host, error))
        if tunnel:
            client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            return contacts.carry(client, server, host, body)
        path = url._replace(scheme="", netloc="").geturl() or "/"
        dropped = ("connection:", "proxy-")
        kept = [line for line in headers if not line.lower().startswith(dropped)]
        if outer:
            path, kept = f"http://{host[0]}:{host[1]}{path}", [*kept, *outer.headers]
        # One request a connection: a client would reuse it for another host.
        first = _written(f"{method} {path} {version}", *kept, "Connection: close")
        return contacts.carry(client, server, host, first + body)
    return None


@dataclass(frozen=True)
class _OuterProxy:
    host: Host
    headers: tuple[str, ...]


def _outer_proxy(host: Host, tunnel: bool) -> _OuterProxy | None:
    """This machine's own. Its address and its password stay outside the sandbox."""
    proxies = getproxies_environment()
    given = proxies.get("https" if tunnel else "http") or proxies.get("all")
    if not given or proxy_bypass_environment(f"{host[0]}:{host[1]}", proxies):
        return None
    url = urlsplit(given if "://" in given else f"http://{given}")
    login = base64.b64encode(unquote(f"{url.username}:{url.password or ''}").encode()).decode()
    headers = (f"Proxy-Authorization: Basic {login}",) if url.username else ()
    return _OuterProxy((url.hostname or "", url.port or 80), headers)


def _connect(host: Host, outer: _OuterProxy | None, tunnel: bool) -> socket.socket:
    server = socket.create_connection(outer.host if outer else host, timeout=30)
    try:
        if outer and tunnel:
            name = f"{host[0]}:{host[1]}"
            server.sendall(_written(f"CONNECT {name} HTTP/1.1", f"Host: {name}", *outer.headers))
            if not re.match(r"HTTP/\S+ 2", answer := _head(server)[0][0]):
                raise OSError(f"this machine's proxy answered {answer[:80]}")
    except OSError:
        server.close()
        raise
    server.settimeout(None)
    return server


def _head(source: socket.socket) -> tuple[list[str], bytes]:
    """The lines of an HTTP head, and what came after them."""
    received = b""
    while b"\r\n\r\n" not in received and len(received) < MAX_HEAD_BYTES:
        if not (more := source.recv(4096)):
            raise ConnectionError("the connection was closed")
        received += more
    head, _, rest = received.partition(b"\r\n\r\n")
    return head.decode("latin-1").split("\r\n"), rest


def _written(*lines: str) -> bytes:
    return "\r\n".join([*lines, "", ""]).encode("latin-1")


def _refuse(client: socket.socket, status: str, text: str) -> None:
    body = f"{text}\n".encode()
    client.sendall(_written(f"HTTP/1.1 {status}", f"Content-Length: {len(body)}") + body)
