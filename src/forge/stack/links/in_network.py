"""Runs in a container on a stack's Docker networks, and opens the entrances of its links there.

Each link has an address of its own, which its caller knows under the callee's name.
"""

import fcntl
import json
import socket
import struct
import sys

from forge.stack.links import messages

SET_ADDRESS, SET_MASK = 0x8916, 0x891C


def take_address(number: int, address: str) -> None:
    """Linux answers for the loopback's addresses on every network."""
    with socket.socket() as handle:
        for request, value in ((SET_ADDRESS, address), (SET_MASK, "255.255.255.255")):
            parts = f"lo:{number}".encode(), socket.AF_INET, socket.inet_aton(value)
            fcntl.ioctl(handle, request, struct.pack("16sH2x4s16x", *parts))


def main() -> None:
    router, links = json.loads(sys.stdin.readline())
    held = []
    for number, (caller, address, ports) in enumerate(links):
        take_address(number, address)
        listeners = [socket.create_server((address, inside)) for inside, _ in ports]
        targets = [outside for _, outside in ports]
        held.append(messages.call(router, "serve", caller, targets, [], sockets=listeners))
    sys.stdout.write("ready\n")
    sys.stdout.flush()
    sys.stdin.read()
