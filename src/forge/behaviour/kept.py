"""What is worked out once for a scenario's content, and kept."""

import hashlib
import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from forge.stack.layout import copy
from forge.store import locked, write_atomic

T = TypeVar("T")
DATA, WAIT_SECONDS = "the data", 1800


@cache
def _build() -> str:
    """Other code would make other requests."""
    files = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(it.read_bytes() for it in files)).hexdigest()


class Incomplete(Exception):
    """What an earlier run kept lacks this, and cannot be mixed with what is made now."""


class Kept:
    """Things that belong together. With no path, only in memory."""

    def __init__(self, path: Path | None = None, stamp: str = "") -> None:
        self._path, self._stamp = path, f"{_build()} {stamp}\n".encode()
        self._own: dict[str, Any] = {}
        self._load()

    def get(self, name: str, make: Callable[[], T]) -> T:
        if name not in self._own:
            if self.inherited:
                raise Incomplete
            self._own[name] = make()
            if self._path:
                write_atomic(self._path, self._stamp + zlib.compress(pickle.dumps(self._own), 1))
        found: T = self._own[name]
        return found

    def on_data(self, make: Callable[[Path], T], scratch: Path) -> T:
        """Put the data that all the rest was made on in `scratch`. Returns what its maker did."""
        if not self._path:
            return make(scratch)
        with locked(own := self._path.with_name(f"{self._path.name}.data"), WAIT_SECONDS):
            self._load()
            if DATA in self._own and own.exists():
                copy(own, scratch)
                return self.get(DATA, lambda: make(scratch))
            self._own, self.inherited, made = {}, False, make(scratch)
            copy(scratch, own)
            return self.get(DATA, lambda: made)

    def forget(self) -> None:
        """All but the data."""
        self._own = {name: it for name, it in self._own.items() if name == DATA}
        self.inherited = False

    def _load(self) -> None:
        with suppress(OSError, zlib.error):
            if self._path and (written := self._path.read_bytes()).startswith(self._stamp):
                self._own = pickle.loads(zlib.decompress(written[len(self._stamp) :]))
        # Whether they come from an earlier run.
        self.inherited = bool(self._own.keys() - {DATA})
