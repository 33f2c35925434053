"""A run's clock: it reads as Unix time, and no step of the wall clock moves it."""

import time
from functools import cache
from pathlib import Path

BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
# Which boot, and the Unix time at which its monotonic clock read zero.
Clock = tuple[str, float]


@cache
def boot() -> str:
    return BOOT_ID.read_text().strip() if BOOT_ID.exists() else ""


def start() -> Clock:
    return boot(), time.time() - time.monotonic()


_OWN = start()


def epoch(clock: Clock | None) -> float:
    """What to add to `time.monotonic()`. A live run may outlast the boot that it began in."""
    return clock[1] if clock and clock[0] and clock[0] == boot() else _OWN[1]
