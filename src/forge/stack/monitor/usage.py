"""How many descriptors and threads, and how much memory, each workspace service holds."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from forge.stack.processes import Child

Usage = tuple[float | None, ...]


class UsageMeter:
    """`bridged` says that a service's first process is Forge's own."""

    def __init__(self, bridged: bool) -> None:
        self._bridged = bridged
        self._members: dict[str, Sequence[psutil.Process]] = {}
        self._first_pids: dict[str, int] = {}

    def follow(self, services: Mapping[str, tuple[Child, Sequence[psutil.Process]]]) -> None:
        """Count these services, each given with its processes on this machine."""
        names = {it.identity.container.name for it, _ in services.values() if it.identity.container}
        self._first_pids = {name: pid for name, pid in self._first_pids.items() if name in names}
        self._members = {name: self._find(*it) for name, it in services.items()}

    def read(self) -> dict[str, Usage]:
        readers = _descriptors, psutil.Process.num_threads, _megabytes
        return {
            name: tuple(_total(members, read) for read in readers)
            for name, members in self._members.items()
        }

    def _find(self, child: Child, family: Sequence[psutil.Process]) -> list[psutil.Process]:
        if container := child.identity.container:
            first = self._first_pids.get(container.name) or container.first_pid()
            self._first_pids[container.name] = first
            group = _control_group(first)
            found = [
                it for it in psutil.process_iter() if group and _control_group(it.pid) == group
            ]
        else:
            first, found = child.popen.pid, list(family)
        return [it for it in found if not (self._bridged and it.pid == first)]


def _total(
    members: Sequence[psutil.Process], read: Callable[[psutil.Process], float]
) -> float | None:
    values = []
    for process in members:
        try:
            values.append(read(process))
        except (psutil.NoSuchProcess, FileNotFoundError, ProcessLookupError):
            continue
        except psutil.AccessDenied:
            return None
    return round(sum(values), 1) if values else None


def _descriptors(process: psutil.Process) -> float:
    # Since Linux 6.2 the folder's size is the count, and shows for another user's process too.
    return Path(f"/proc/{process.pid}/fd").stat().st_size or process.num_fds()


def _megabytes(process: psutil.Process) -> float:
    held = process.memory_info()
    return float(held.rss - getattr(held, "shared", 0)) / 2**20


def _control_group(pid: int) -> str:
    with suppress(OSError):
        return Path(f"/proc/{pid}/cgroup").read_text()
    return ""
