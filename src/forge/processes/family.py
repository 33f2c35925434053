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
                send(sorted(running, key=_age), signal.SIGSTOP)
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


def _age(process: psutil.Process) -> tuple[float, int]:
    return process.create_time(), process.pid


if __name__ == "__main__":
    Family(None, tag=sys.argv[1]).kill()
