"""Whether one stack's services had to wait for the CPU, and who had it meanwhile."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import psutil


class CpuMeter:
    def __init__(self) -> None:
        self._members: list[psutil.Process] = []
        self._last = self._own = self._waited = self._longest = 0.0
        self._delays: dict[str, float] = {}

    def follow(self, members: Iterable[psutil.Process]) -> None:
        self._members = list(members)

    def read(self) -> list[float]:
        """The totals that `Sample.cpu` holds."""
        members, times = self._members, psutil.cpu_times()
        used = sum(map(_seconds, members))
        delays = {thread: delay for it in members for thread, delay in _delays(it)}
        # The sum falls when a service stops.
        self._own += max(0, used - self._last)
        waits = [max(0, it - self._delays.get(id, 0)) for id, it in delays.items()]
        self._waited += sum(waits)
        self._longest += max(waits, default=0)
        self._last, self._delays = used, delays
        busy = sum(times) - times.idle - getattr(times, "iowait", 0)
        # What a hypervisor takes shows in no run queue.
        stolen = getattr(times, "steal", 0) / (psutil.cpu_count() or 1)
        totals = (busy - self._own, self._own, self._waited + stolen, self._longest + stolen)
        return [round(it, 2) for it in totals]


def idle_cores(seconds: float) -> float:
    """Of those that this process may use, over the next so many seconds."""
    busy = psutil.cpu_percent(seconds, percpu=True)
    own = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(len(busy))
    idle = [1 - it / 100 for core, it in enumerate(busy) if core in own]
    with suppress(OSError, ValueError):
        # A container may be held to a share of a large machine's.
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        return min(sum(idle), quota / period - 0.5)
    return float(sum(idle))


def _seconds(process: psutil.Process) -> float:
    with suppress(psutil.Error):
        times = process.cpu_times()
        return float(times.user + times.system + times.children_user + times.children_system)
    return 0


def _delays(process: psutil.Process) -> Iterator[tuple[str, float]]:
    """How long each of its threads has stood in Linux's run queue."""
    with suppress(OSError):
        # With no pathlib, which would take most of the time for a stack's hundreds of threads.
        for thread in os.listdir(folder := f"/proc/{process.pid}/task"):  # noqa: PTH208
            with suppress(OSError), open(f"{folder}/{thread}/schedstat", "rb", 0) as file:  # noqa: PTH123
                yield thread, int(file.read(100).split()[1]) / 1e9
