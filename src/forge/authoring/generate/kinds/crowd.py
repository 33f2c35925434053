"""python crowd.py busy|silent|walk URL METHOD TARGET COUNT: other clients than the users."""

import random
import re
import socket
import sys
import threading
import time
from contextlib import suppress
from http.client import HTTPConnection, HTTPException
from urllib.parse import urlsplit

MOST_SECONDS = 2 * 3600
IDS, PAUSE_SECONDS = 20_000, 0.2


def ask(address: str, method: str, target: str) -> int:
    connection, status = HTTPConnection(address, timeout=30), 0
    with suppress(OSError, HTTPException):
        connection.request(method, target, headers={"User-Agent": "bulk-export/2.1"})
        reply = connection.getresponse()
        status, _ = reply.status, reply.read()
    connection.close()
    return status


def busy(address: str, method: str, target: str) -> None:
    """One request after another. It backs off only when it is turned away."""
    while True:
        time.sleep(0 if 200 <= ask(address, method, target) < 400 else 1)


def walk(address: str, method: str, target: str) -> None:
    """Other ids each time, at a polite pace."""
    while True:
        ask(address, method, re.sub(r"\d+", lambda _: str(random.randrange(1, IDS)), target))
        time.sleep(PAUSE_SECONDS)


def silent(address: str, method: str, target: str) -> None:
    """Half a request. It does not come back once it is cut off."""
    host, _, port = address.rpartition(":")
    head = f"{method} {target} HTTP/1.1\r\nHost: {address}\r\nContent-Type: application/json\r\n"
    with suppress(OSError), socket.create_connection((host, int(port))) as connection:
        connection.sendall(f"{head}Content-Length: 900\r\n\r\n{{".encode())
        connection.recv(1)


if __name__ == "__main__":
    how, url, *request, count = sys.argv[1:]
    for _ in range(int(count)):
        work = {"busy": busy, "silent": silent, "walk": walk}[how]
        threading.Thread(target=work, args=[urlsplit(url).netloc, *request], daemon=True).start()
    time.sleep(MOST_SECONDS)
