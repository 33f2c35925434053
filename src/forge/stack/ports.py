"""Loopback ports that stay a stack's own, even while the service behind one restarts."""

import random
import socket

from forge.errors import CannotJudge

LOOPBACK = "127.0.0.1"
# Below the range of outgoing connections, one of which could take a port during a restart.
CHOICES = range(20000, 32000)


class Ports:
    """Holding the UDP port of the same number tells every other Forge that this one is taken."""

    def __init__(self) -> None:
        self._held: list[socket.socket] = []

    def __enter__(self) -> "Ports":
        return self

    def __exit__(self, *_: object) -> None:
        for token in self._held:
            token.close()

    def take(self) -> int:
        for port in random.SystemRandom().sample(CHOICES, 200):
            token = socket.socket(type=socket.SOCK_DGRAM)
            try:
                token.bind((LOOPBACK, port))
                with socket.socket() as trial:
                    trial.bind((LOOPBACK, port))
            except OSError:
                token.close()
                continue
            self._held.append(token)
            return port
        raise CannotJudge(f"No loopback port is free from {CHOICES.start} to {CHOICES.stop}.")


def is_open(port: int) -> bool:
    with socket.socket() as trial:
        return trial.connect_ex((LOOPBACK, port)) == 0


def url(port: int, scheme: str = "http") -> str:
    return f"{scheme}://{LOOPBACK}:{port}"
