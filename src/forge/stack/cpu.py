"""How much of the machine went to anything but one stack's services."""

from collections.abc import Iterable
from contextlib import suppress

import psutil


class CpuMeter:
    def __init__(self) -> None:
        self._members: list[psutil.Process] = []
        self._last = self._own = 0.0

    def follow(self, roots: Iterable[int]) -> None:
        """Count these processes and their present descendants. Finding them is the costly part."""
        members = []
        for pid in roots:
            with suppress(psutil.Error):
                members += [root := psutil.Process(pid), *root.children(recursive=True)]
        self._members = members

    def read(self) -> list[float]:
        """Running totals of CPU seconds: taken by others, idle, and in all."""
        used = sum(map(_seconds, self._members))
        # The sum falls when a service stops.
        self._own += max(0, used - self._last)
        self._last = used
        times = psutil.cpu_times()
        idle, total = times.idle + getattr(times, "iowait", 0), sum(times)
        return [round(seconds, 2) for seconds in (total - idle - self._own, idle, total)]


def _seconds(process: psutil.Process) -> float:
    with suppress(psutil.Error):
        times = process.cpu_times()
        return float(times.user + times.system + times.children_user + times.children_system)
    return 0
