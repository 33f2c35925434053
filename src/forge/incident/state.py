"""What a stack is in the middle of, kept on disk so that the next command can finish it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout

from forge.errors import BadInput
from forge.incident.record import Run
from forge.stack.layout import Layout
from forge.store import read_json, write_json

Phase = Literal["up", "arming", "regressed", "armed", "running"]


class Busy(BadInput):
    pass


@dataclass(frozen=True)
class State:
    phase: Phase = "up"
    scenario: str | None = None
    # The faulty commit, for as long as it is what the stack goes back to.
    fault: str | None = None
    run_folder: str | None = None
    # Where a copy of the open run's record goes.
    records: str | None = None

    @classmethod
    def read(cls, layout: Layout) -> "State":
        return cls(**read_json(layout.drill)) if layout.drill.exists() else cls()

    def write(self, layout: Layout) -> None:
        write_json(layout.drill, asdict(self))

    @property
    def run(self) -> Run | None:
        return Run(Path(self.run_folder)) if self.run_folder else None

    @property
    def in_a_command(self) -> bool:
        """These phases end with the command that began them, unless it was killed."""
        return self.phase in ("arming", "running")


@contextmanager
def claim(path: Path, what: str, wait_seconds: float = 0.3) -> Iterator[None]:
    """Hold a lock that the system frees when its holder dies, however it dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lock, holder = FileLock(path), path.with_suffix(".pid")
    try:
        lock.acquire(timeout=wait_seconds, poll_interval=0.02)
    except Timeout:
        who = f" (process {holder.read_text()})" if holder.exists() else ""
        raise Busy(f"{what}{who}. Wait for it, or use another FORGE_HOME.") from None
    try:
        # It only improves a message, so a full disk must not keep `down` from running.
        with suppress(OSError):
            holder.write_text(str(os.getpid()))
        yield
    finally:
        lock.release()


def is_claimed(path: Path) -> bool:
    try:
        with FileLock(path, timeout=0):
            return False
    except Timeout:
        return True
