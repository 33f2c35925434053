"""What is worked out once for a scenario's content, and kept."""

import hashlib
import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from forge.store import write_atomic

T = TypeVar("T")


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
        with suppress(OSError, zlib.error):
            if path and (written := path.read_bytes()).startswith(self._stamp):
                self._own = pickle.loads(zlib.decompress(written[len(self._stamp) :]))
        # Whether they come from an earlier run.
        self.inherited = bool(self._own)

    def get(self, name: str, make: Callable[[], T]) -> T:
        if name not in self._own:
            if self.inherited:
                raise Incomplete
            self._own[name] = make()
            if self._path:
                write_atomic(self._path, self._stamp + zlib.compress(pickle.dumps(self._own), 1))
        found: T = self._own[name]
        return found

    def forget(self) -> None:
        self._own, self.inherited = {}, False
