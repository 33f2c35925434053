"""Locks that say which command holds a stack, a campaign or a watch."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from forge.errors import BadInput


class Busy(BadInput):
    pass


@contextmanager
def claim(path: Path, what: str, wait_seconds: float = 0.3) -> Iterator[None]:
    """Hold a lock that the system frees when its holder dies, however it dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lock, holder = FileLock(path, thread_local=False), path.with_suffix(".pid")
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


def interrupt_holder(path: Path) -> None:
    """As Ctrl-C would. The noted id counts only if that process has the lock's file open."""
    import psutil

    with suppress(OSError, ValueError, psutil.Error):
        holder = psutil.Process(int(path.with_suffix(".pid").read_text()))
        if holder.pid != os.getpid() and any(
            Path(it.path) == path.resolve() for it in holder.open_files()
        ):
            holder.terminate()
