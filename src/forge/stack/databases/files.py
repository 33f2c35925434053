"""The plain files in a stack's data, read as tables of their lines."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from forge.stack.databases.database import Contents
from forge.stack.disk import entries_under

MOST_FILES, MOST_BYTES, MOST_BYTES_IN_ALL = 5000, 1 << 22, 1 << 26
PASSING = re.compile(r"\.(pid|lock|tmp|pyc)$")
BESIDE_A_DATABASE = re.compile(r"-(wal|shm|journal)$")


@dataclass(frozen=True)
class Files:
    folder: Path
    # The SQLite files in it, which are read as what they are.
    databases: Collection[str]

    def read(self) -> dict[str, Contents]:
        """Files whose names differ only in numbers or ids make one table."""
        rows, left = defaultdict[str, list[tuple[str, str]]](list), MOST_BYTES_IN_ALL
        found = (it for it in entries_under(self.folder) if it.is_file(follow_symlinks=False))
        entries = sorted(islice(found, MOST_FILES + 1), key=lambda it: it.path)
        # Which of too many are met first is chance, so none could be said to be gone.
        for entry in entries if len(entries) <= MOST_FILES else ():
            name = str(Path(entry).relative_to(self.folder))
            if BESIDE_A_DATABASE.sub("", name) in self.databases or PASSING.search(name):
                continue
            with suppress(OSError), Path(entry).open("rb") as file:
                content = file.read(MOST_BYTES if left > 0 else 0)
                left -= len(content)
                own = rows[re.sub(r"[\w-]*\d[\w-]*", "*", name)]
                own += ((name, line) for line in _lines(content) or [""])
        return {name: Contents.of(("file", "line"), (), (), it) for name, it in rows.items()}


def _lines(content: bytes) -> list[str]:
    if b"\0" in content:
        return [f"bytes with the hash {hashlib.sha256(content).hexdigest()[:12]}"]
    return content.decode(errors="replace").splitlines()
