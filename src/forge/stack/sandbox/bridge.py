"""Runs bwrap, and carries TCP between the sandbox's private loopback and chosen ports outside.

Run as a script, with the standard library alone. Sockets come out of the sandbox (see init.py)
and none ever goes in, because a socket from outside could be reconnected to anything there.
"""

import json
import signal
import socket
import struct
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

LOOPBACK = "127.0.0.1"
BACKLOG = 1024
# The exit code for a sandbox that could not be built, as opposed to a command that failed in it.
NO_SANDBOX = 125


def pump(source: socket.socket, sink: socket.socket, see: Callable[[bytes], object] = len) -> None:
    """`see` gets each piece, and an empty one at the end."""
    try:
        while data := source.recv(65536):
            see(data)
            sink.sendall(data)
        see(b"")
        sink.shutdown(socket.SHUT_WR)
    except OSError:
        see(b"")
        for side in (source, sink):
            with suppress(OSError):
                side.shutdown(socket.SHUT_RDWR)


def carry(client: socket.socket, connect: Callable[[], socket.socket]) -> None:
    with client:
        try:
            server = connect()
        except OSError:
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            return
        with server:
            for side in (client, server):
                side.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            back = background(pump, server, client)
            pump(client, server)
            back.join()


def serve(listener: socket.socket, connect: Callable[[], socket.socket]) -> None:
    while True:
        try:
            background(carry, listener.accept()[0], connect)
        except (OSError, RuntimeError):
            time.sleep(0.05)


def background(work: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread


class Inside:
    """The line to init.py, which makes sockets in the sandbox's network."""

    def __init__(self, line: socket.socket) -> None:
        self._line = line
        self._lock = threading.Lock()

    def new_socket(self) -> socket.socket:
        with self._lock:
            self._line.send(b"s")
            _, descriptors, _, _ = socket.recv_fds(self._line, 1, 1)
        if not descriptors:
            raise ConnectionError("the sandbox is gone")
        return socket.socket(fileno=descriptors[0])

    def connect(self, port: int) -> socket.socket:
        made = self.new_socket()
        try:
            made.connect((LOOPBACK, port))
        except OSError:
            made.close()
            raise
        return made

    def reach(self, port: int, outside: int) -> None:
        listener = self.new_socket()
        listener.bind((LOOPBACK, port))
        listener.listen(BACKLOG)
        background(serve, listener, lambda: socket.create_connection((LOOPBACK, outside)))

    def publish(self, port: int) -> None:
        # Until the service listens, the port outside refuses connections, as it would unconfined.
        while True:
            try:
                self.connect(port).close()
                break
            except OSError:
                time.sleep(0.01)
        serve(socket.create_server((LOOPBACK, port), backlog=BACKLOG), lambda: self.connect(port))


def main() -> int:
    plan = json.loads(sys.argv[1])
    outer, inner = socket.socketpair()
    mode = "terminal" if plan["terminal"] else "plain"
    command = [*plan["bwrap"], *plan["init"], str(inner.fileno()), mode, *plan["argv"]]
    sandbox = subprocess.Popen(command, pass_fds=[inner.fileno()])
    inner.close()
    # The sandbox dies with this process, so a polite stop must reach the code inside first.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    raise_descriptor_limit()
    inside = Inside(outer)
    try:
        for port in plan["reaches"]:
            inside.reach(port, dict(plan["detours"]).get(port, port))
        inside.new_socket().close()
        outer.send(b"g")
    except OSError:
        return NO_SANDBOX
    for port in plan["listens"]:
        background(inside.publish, port)
    code = sandbox.wait()
    return 1 if code == NO_SANDBOX else code


def raise_descriptor_limit() -> None:
    import resource

    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


if __name__ == "__main__":
    sys.exit(main())
