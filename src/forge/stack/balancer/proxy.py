"""Hands connections to a service's instances in turn.

Run as a script, with the standard library alone. Each line on standard input gives a port and the
ports behind it, and is answered with an empty line.
"""

import itertools
import json
import re
import resource
import socket
import struct
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

LOOPBACK = "127.0.0.1"
REQUEST = re.compile(rb"[A-Z]{3,10} \S+ HTTP/1\.1\r\n")
CONNECTION = re.compile(rb"(?im)^connection:[^\r\n]*\r\n")


def as_last_request(data: bytes) -> bytes:
    """A connection that is kept alive would stay with one instance, and shun a slow one."""
    head, gap, body = data.partition(b"\r\n\r\n")
    if not (line := REQUEST.match(data)) or not gap or b"\r\nupgrade:" in head.lower():
        return data
    headers = CONNECTION.sub(b"", (head + b"\r\n")[line.end() :])
    return line[0] + headers + b"Connection: close\r\n\r\n" + body


class Front:
    def __init__(self, port: int) -> None:
        self.behind: list[int] = []
        self._turns = itertools.count()
        background(self._serve, socket.create_server((LOOPBACK, port), backlog=1024))

    def _serve(self, listener: socket.socket) -> None:
        while True:
            try:
                background(self._carry, listener.accept()[0])
            except (OSError, RuntimeError):
                time.sleep(0.05)

    def _connect(self) -> socket.socket | None:
        ports, turn = self.behind, next(self._turns)
        for number in range(turn, turn + len(ports)):
            with suppress(OSError):
                return socket.create_connection((LOOPBACK, ports[number % len(ports)]))
        return None

    def _carry(self, client: socket.socket) -> None:
        answered = True

        def asking(data: bytes) -> bytes:
            nonlocal answered
            # Only what follows an answer can begin a request. The rest may be any body.
            begins, answered = answered, False
            return as_last_request(data) if begins and len(self.behind) > 1 else data

        def answering(data: bytes) -> bytes:
            nonlocal answered
            answered = not data.startswith(b"HTTP/1.1 100")
            return data

        with client:
            if not (server := self._connect()):
                client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                return
            with server:
                for side in (client, server):
                    side.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                back = background(pump, server, client, answering)
                pump(client, server, asking)
                back.join()


def pump(source: socket.socket, sink: socket.socket, passing: Callable[[bytes], bytes]) -> None:
    try:
        while data := source.recv(65536):
            sink.sendall(passing(data))
        sink.shutdown(socket.SHUT_WR)
    except OSError:
        for side in (source, sink):
            with suppress(OSError):
                side.shutdown(socket.SHUT_RDWR)


def background(work: Callable[..., None], *arguments: object) -> threading.Thread:
    (thread := threading.Thread(target=work, args=arguments, daemon=True)).start()
    return thread


def main() -> None:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    fronts: dict[int, Front] = {}
    for port, behind in map(json.loads, sys.stdin):
        fronts[port] = fronts.get(port) or Front(port)
        fronts[port].behind = behind
        sys.stdout.write("\n")
        sys.stdout.flush()


if __name__ == "__main__":
    main()
