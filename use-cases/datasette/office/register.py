"""The made-up trees and API keys. The journey imports this too, to know the right answers."""

import hashlib
import random

SPECIES = ("Lime", "Plane", "Oak", "Maple", "Birch", "Cherry", "Hornbeam", "Rowan")
DISTRICTS = ("Harbour", "Mill", "Old Town", "Orchard", "Riverside", "Station")
# The office cannot say whose an "unreadable" key is, and answers with an error.
ROLES = ("staff", "partner", "expired", "unreadable")

_rng = random.Random(1)
TREES = [
    [number, _rng.choice(SPECIES), _rng.choice(DISTRICTS), _rng.randrange(20, 320) / 10]
    for number in range(1, 2001)
]


def key_for(role: str, serial: int) -> str:
    """A key says nothing of its holder, so only the office can tell."""
    seal = hashlib.sha256(f"survey {role} {serial}".encode()).hexdigest()[:16]
    return f"{serial}-{seal}"


def sapling(number: int) -> list[object]:
    """Trees that are planted while the site runs, in a district that no journey sums up."""
    return [5000 + number, "Rowan", "Nursery", 1.5]


def role_of(key: str) -> str | None:
    serial = key.partition("-")[0]
    issued = (role for role in ROLES if serial.isdecimal() and key == key_for(role, int(serial)))
    return next(issued, None)
