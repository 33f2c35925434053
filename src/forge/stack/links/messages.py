"""Calls to a stack's router: a line of JSON each way on its socket, and any sockets to pass."""

import json
import socket
from collections.abc import Sequence
from typing import Any

LOOPBACK = "127.0.0.1"
BACKLOG = 1024
# What Linux passes in one message.
MOST_SOCKETS = 253


def call(
    address: str, name: str, *arguments: Any, sockets: Sequence[socket.socket] = ()
) -> tuple[Any, socket.socket]:
    """The answer, and the connection: what was handed over is served until that is closed."""
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.settimeout(30)
        connection.connect(address)
        socket.send_fds(connection, [b" "], [it.fileno() for it in sockets])
        connection.sendall(json.dumps([name, arguments]).encode() + b"\n")
        with connection.makefile("rb") as answers:
            return json.loads(answers.readline()), connection
    except (OSError, ValueError):
        connection.close()
        raise ConnectionError("The stack's router is gone.") from None
