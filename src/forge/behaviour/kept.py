"""What is worked out once for a scenario's content, and kept."""

import hashlib
import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from forge.store import locked, write_atomic

T = TypeVar("T")
# Another run may be making the same thing.
WAIT_SECONDS = 1800


@cache
def _build() -> str:
    """Other code would make other requests."""
    files = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(it.read_bytes() for it in files)).hexdigest()


@dataclass
class Kept:
    """With no folder, only in memory. What was kept under another stamp is made again."""

    folder: Path | None = None
    stamp: str = ""
    # Whether anything came from an earlier run.
    inherited: bool = False
    _own: dict[str, Any] = field(default_factory=dict)
    _trusts_earlier: bool = True

    def get(self, name: str, make: Callable[[], T]) -> T:
        if name in self._own or not self.folder:
            return self._own[name] if name in self._own else self._own.setdefault(name, make())  # type: ignore[no-any-return]
        path, stamp = self.folder / hashlib.sha256(name.encode()).hexdigest()[:16], self._stamp
        with locked(path, WAIT_SECONDS):
            with suppress(OSError, zlib.error):
                if self._trusts_earlier and (written := path.read_bytes()).startswith(stamp):
                    self._own[name] = pickle.loads(zlib.decompress(written[len(stamp) :]))
                    self.inherited = True
            if name not in self._own:
                self._own[name] = make()
                write_atomic(path, stamp + zlib.compress(pickle.dumps(self._own[name]), 1))
        return self.get(name, make)

    def forget(self) -> None:
        self._own.clear()
        self._trusts_earlier = self.inherited = False

    @property
    def _stamp(self) -> bytes:
        return f"{_build()} {self.stamp}\n".encode()
