"""Folders that code under test writes: what they hold, however deep, and the limit on that."""

import os
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

MOST_FILES = 1_000_000
DISK_MB = 4096


def entries_under(folder: Path) -> Iterator[os.DirEntry[str]]:
    """Each folder comes before what it holds. No link is followed, and nothing recurses."""
    pending = [os.fspath(folder)]
    while pending:
        with suppress(OSError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                yield entry
                if entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)


def utility(*argv: str | Path) -> subprocess.CompletedProcess[bytes]:
    """One of the system's own. Unlike Python's, they work on a tree of any depth."""
    env = {"PATH": f"{os.defpath}:{os.environ.get('PATH', '')}", "LC_ALL": "C"}
    return subprocess.run(argv, env=env, stdin=subprocess.DEVNULL, capture_output=True)


@dataclass(frozen=True)
class DiskLimit:
    folders: tuple[Path, ...]
    megabytes: float

    def held(self, unit: str = "-k") -> float:
        """In kilobytes, or with `--inodes` in files."""
        done = utility("du", "-sc", unit, "--", *self.folders)
        if b"Permission denied" in done.stderr:
            utility("chmod", "-R", "u+rX", "--", *self.folders)
            done = utility("du", "-sc", unit, "--", *self.folders)
        return float(done.stdout.split()[-2]) if done.stdout else 0


class DiskMeter:
    """Counting is slow, so it counts only once the whole disk has grown by what was left."""

    def __init__(self, limit: DiskLimit) -> None:
        self._limit = limit
        self._free = self._now_free()
        # The most that the folders can hold by now.
        self._kilobytes, self._files = float("inf"), 0.0

    def exceeded(self, pids: Iterable[int] = ()) -> str | None:
        """The processes may hold files that they have deleted."""
        limit, before, self._free = self._limit, self._free, self._now_free()
        self._kilobytes += max(0, before[0] - self._free[0])
        self._files += max(0, before[1] - self._free[1])
        if self._kilobytes >= limit.megabytes * 1024:
            self._kilobytes = limit.held() + _deleted_kilobytes(pids)
        if self._files > MOST_FILES:
            self._files = limit.held("--inodes")
        if self._kilobytes >= limit.megabytes * 1024:
            return f"used up its limit of {limit.megabytes:g} MB of disk ([workspace] disk_mb)"
        return f"made over its limit of {MOST_FILES:,} files" if self._files > MOST_FILES else None

    def _now_free(self) -> tuple[float, float]:
        with suppress(OSError):
            disk = os.statvfs(self._limit.folders[0])
            return disk.f_bfree * disk.f_frsize / 1024, disk.f_ffree
        return 0, 0


def _deleted_kilobytes(pids: Iterable[int]) -> float:
    sizes = {}
    for entry in (it for pid in pids for it in entries_under(Path(f"/proc/{pid}/fd"))):
        with suppress(OSError):
            if not (file := entry.stat()).st_nlink:
                sizes[file.st_dev, file.st_ino] = file.st_blocks / 2
    return sum(sizes.values())
