"""Store the paths in a folder relative to it, and find a review entry's folder after a move."""

import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from forge import upgrade
from forge.errors import BadInput
from forge.store import read_bytes

FOLDER = "${folder}"
QUEUE = Path(".forge", "review")


class StoredFolder(BaseModel):
    marker: str  # a JSON file in the folder that holds the entry's id
    relative: str | None = None  # to the home, where that is known
    # Only for a folder outside the home, which may stay behind when the home moves or is copied.
    absolute: Path | None = None
    home: Path | None = None


@dataclass(frozen=True)
class EntryFolder:
    """The folder that the paths in an entry's report and data are in."""

    path: Path
    marker: str
    missing: StoredFolder | None = None  # what was stored, if that led to no folder

    def stored(self, queue: Path) -> StoredFolder:
        home = home_of(queue)
        stored = StoredFolder(marker=self.marker, relative=os.path.relpath(self.path, home))
        if not self.path.is_relative_to(home):
            stored.absolute, stored.home = self.path, home
        return self.missing or stored


def with_relative_paths(document: Any, folder: Path | str) -> Any:
    """Write `folder` as ${folder} in every string, and a real dollar sign as two."""
    path = re.compile(rf"(?<![\w./-]){re.escape(str(folder).replace('$', '$$'))}(?=/|\Z)")
    return _map_strings(document, lambda text: path.sub(FOLDER, text.replace("$", "$$")))


def with_absolute_paths(document: Any, folder: Path) -> Any:
    def filled(text: str) -> str:
        return "$".join(part.replace(FOLDER, str(folder)) for part in text.split("$$"))

    return _map_strings(document, filled)


def find_folder(stored: StoredFolder, queue: Path, entry_id: str) -> EntryFolder:
    """Where the folder is now. A copy of a home is never given the original's folder."""
    home = home_of(queue)
    beside = (home / stored.relative).resolve() if stored.relative else None
    expected = [path for path in (beside, stored.absolute) if path] or [home]
    # A marker names the entry, or else the folder's own path.
    signs = json.dumps(entry_id), f'"out": {json.dumps(str(stored.absolute))}'

    def has_entry(other: Path) -> bool:
        # Unlike Path.exists, this takes a folder that cannot be read for an empty one.
        return os.path.exists(other / QUEUE / f"{entry_id}.json")  # noqa: PTH110

    def is_ours(folder: Path) -> bool:
        try:
            text = read_bytes(folder / stored.marker).decode(errors="replace")
        except BadInput:
            return False
        owner = next(filter(has_entry, (folder, *folder.parents)), home)
        return owner == home and any(sign in text for sign in signs)

    def candidates() -> Iterator[Path]:
        if stored.home and stored.home != home and has_entry(stored.home):
            # This home is a copy, so only a folder that was copied along with it is its own.
            yield from (path for path in expected if path != stored.absolute)
            return
        if stored.absolute and not stored.relative:
            for old_home, folder in upgrade.possible_moves(stored.absolute, home):
                if is_ours(folder) and (has_entry(old_home) or not is_ours(stored.absolute)):
                    yield folder
        yield from expected
        parents = {home, home.parent, *(path.parent for path in expected)}
        renamed = {child for parent in parents for child in _children(parent) if is_ours(child)}
        if len(renamed) == 1:
            yield renamed.pop()

    if found := next(filter(is_ours, candidates()), None):
        return EntryFolder(found.resolve(), stored.marker)
    return EntryFolder(expected[-1], stored.marker, missing=stored)


def _children(folder: Path) -> list[Path]:
    with suppress(OSError):
        return [child.resolve() for child in folder.iterdir() if os.path.isdir(child)]  # noqa: PTH112
    return []


def home_of(queue: Path) -> Path:
    queue = queue.absolute()
    return (queue.parents[1] if queue.match(str(QUEUE)) else queue).resolve()


def _map_strings(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _map_strings(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_map_strings(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
