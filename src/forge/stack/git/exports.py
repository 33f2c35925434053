"""Exports of a revision that are made from earlier ones, by writing only the files that differ.

Code under test has had the earlier one, so nothing in it is trusted. A file stays only if its inode
and its change time, which no program can set, are as they were when Forge wrote it.
"""

import marshal
import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from forge.stack.git.repository import Repository
from forge.stack.layout import remove

# More are removed, since each takes the room of a workspace.
MOST_SPARE = 3
# For each path: git's mode and id for it, and its inode and change time.
Written = dict[bytes, tuple[bytes, int, int]]


@dataclass(frozen=True)
class Exports:
    """`folder` keeps those that are not in use. It lies on the file system of those that are."""

    folder: Path

    def make(self, repository: Repository, revision: str, target: Path) -> None:
        wanted, kept = repository.entries(revision), self._reuse(target)
        try:
            kept = dict(_prune(os.fsencode(target), b"", kept, wanted))
        except (OSError, RecursionError):
            remove(target)
            target.mkdir(parents=True)
            kept = {}
        if missing := [name for name in wanted if name not in kept]:
            repository.write_files(revision, missing, target)
        for name in missing:
            found = os.lstat(os.fsencode(target) + b"/" + name)
            kept[name] = wanted[name], found.st_ino, found.st_ctime_ns
        self._notes(target).write_bytes(marshal.dumps(kept))

    def give_back(self, target: Path) -> None:
        """Once nothing runs in it."""
        with suppress(OSError):
            notes = self._notes(target)
            if notes.exists() and len(list(self.folder.glob("*.spare"))) < MOST_SPARE:
                target.rename(self.folder / f"{os.urandom(4).hex()}.spare")
            else:
                notes.unlink()
        remove(target)

    def _reuse(self, target: Path) -> Written:
        self.folder.mkdir(parents=True, exist_ok=True)
        target.parent.mkdir(parents=True, exist_ok=True)
        for spare in self.folder.glob("*.spare"):
            # Another process may take it first.
            with suppress(OSError, EOFError, ValueError):
                spare.rename(target)
                return dict(marshal.loads(self._notes(target).read_bytes()))
            if target.exists():
                return {}
        target.mkdir()
        return {}

    def _notes(self, export: Path) -> Path:
        """By inode, which goes with it when it is renamed."""
        return self.folder / f"{export.stat().st_ino}.written"


def _prune(
    folder: bytes, prefix: bytes, written: Written, wanted: dict[bytes, bytes]
) -> Iterator[tuple[bytes, tuple[bytes, int, int]]]:
    """Remove all but the files that are wanted and untouched, and give those."""
    os.chmod(folder, 0o755)  # noqa: PTH101 (pathlib would take most of the time)
    for attribute in os.listxattr(folder) if hasattr(os, "listxattr") else ():
        with suppress(OSError):
            os.removexattr(folder, attribute)
    with os.scandir(folder) as entries:
        found = [(it.path, prefix + it.name, it.stat(follow_symlinks=False)) for it in entries]
    for path, name, now in found:
        if stat.S_ISDIR(now.st_mode):
            yield from (inside := list(_prune(path, name + b"/", written, wanted)))
            if not inside:
                os.rmdir(path)  # noqa: PTH106
        elif written.get(name) == (wanted.get(name), now.st_ino, now.st_ctime_ns):
            yield name, written[name]
        else:
            os.unlink(path)  # noqa: PTH108
