"""A process and all that it started, found by descent and by a tag in their environment."""

import os
import signal
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import psutil

from forge.processes.table import ProcessTable

GRACE_SECONDS = 2.0
KILL_WAIT_SECONDS = 10.0
POLL_SECONDS = 0.005
_NOT_YET = psutil.STATUS_RUNNING, psutil.STATUS_SLEEPING


@dataclass(frozen=True)
class Family:
    first: psutil.Process | None
    tag: str = ""

    def members(self, table: ProcessTable | None = None) -> list[psutil.Process]:
        table = table or ProcessTable()
        roots = [self.first] if self.first and alive(self.first) else []
        members = table.descendants([*roots, *(table.tagged(self.tag) if self.tag else [])])
        return [member for member in members if member.pid != os.getpid() and alive(member)]

    @contextmanager
    def paused(self) -> Iterator[None]:
        held: set[psutil.Process] = set()
        try:
            while running := set(self.members()) - held:
                held |= running
                parents = set(map(_parent, running))
                for process in sorted(running, key=_age):
                    send([process], signal.SIGSTOP)
                    if process.pid in parents:
                        _await_stop(process)
            yield
        finally:
            # Parents stop first and go on last, so that a shell never sees its job stopped.
            send(sorted(held, key=_age, reverse=True), signal.SIGCONT)

    def kill(self, seen: Iterable[psutil.Process] = ()) -> None:
        """`seen` are members from an earlier look, which may have lost their parent since."""
        deadline = time.monotonic() + KILL_WAIT_SECONDS
        while (seen := [*filter(alive, seen), *self.members()]) and time.monotonic() < deadline:
            send(seen, signal.SIGKILL)
            wait(seen, 1)


def stop_group(leader: int, grace: float = 0) -> None:
    """Only the process group: a daemon that has left it stays."""
    with suppress(ProcessLookupError, PermissionError):
        if grace:
            os.killpg(leader, signal.SIGTERM)
            time.sleep(grace)
        os.killpg(leader, signal.SIGKILL)


def alive(process: psutil.Process) -> bool:
    try:
        # A process whose first thread has ended shows as a zombie while the others hold its ports.
        ended = process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1
        return process.is_running() and not ended
    except psutil.Error:
        return False


def send(processes: Iterable[psutil.Process], number: int) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.send_signal(number)


def wait(processes: Sequence[psutil.Process], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while any(map(alive, processes)) and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)


def _await_stop(process: psutil.Process) -> None:
    """A signal only wakes a shell. It would see a job that has stopped by the time it runs."""
    deadline = time.monotonic() + GRACE_SECONDS
    with suppress(psutil.Error):
        while process.status() in _NOT_YET and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS / 5)


def _parent(process: psutil.Process) -> int | None:
    with suppress(psutil.Error):
        return process.ppid()
    return None


def _age(process: psutil.Process) -> tuple[float, int]:
    return process.create_time(), process.pid


if __name__ == "__main__":
    Family(None, tag=sys.argv[1]).kill()
