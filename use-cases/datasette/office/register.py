"""The made-up trees and API keys. The journey imports this too, to know the right answers."""

import hashlib
import random

SPECIES = ("Lime", "Plane", "Oak", "Maple", "Birch", "Cherry", "Hornbeam", "Rowan")
DISTRICTS = ("Harbour", "Mill", "Old Town", "Orchard", "Riverside", "Station")
ROLES = ("staff", "partner", "expired")

_rng = random.Random(1)
TREES = [
    [number, _rng.choice(SPECIES), _rng.choice(DISTRICTS), _rng.randrange(20, 320) / 10]
    for number in range(1, 2001)
]


def key_for(role: str, serial: int) -> str:
    """A key says nothing of its holder, so only the office can tell."""
    seal = hashlib.sha256(f"survey {role} {serial}".encode()).hexdigest()[:16]
    return f"{serial}-{seal}"


def role_of(key: str) -> str | None:
    serial = key.partition("-")[0]
    issued = (role for role in ROLES if serial.isdecimal() and key == key_for(role, int(serial)))
    return next(issued, None)
