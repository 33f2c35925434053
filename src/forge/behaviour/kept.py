"""What is worked out once for a scenario's content, and kept."""

import hashlib
import pickle
import time
import zlib
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from forge.stack.layout import copy
from forge.store import locked, write_atomic

T = TypeVar("T")
DATA, BEGUN, WAIT_SECONDS = "the data", "when the rest was begun", 1800
# For so long, one run may add to what another has begun: one run's rehearsals lie as far apart.
RECENT_SECONDS = 120


@cache
def _build() -> str:
    """Other code would make other requests."""
    files = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(it.read_bytes() for it in files)).hexdigest()


class Incomplete(Exception):
    """What an earlier run kept lacks this, and cannot be mixed with what is made now."""


class Kept:
    """Things that belong together, each made by one stack. With no path, only in memory."""

    def __init__(self, path: Path | None = None, stamp: str = "") -> None:
        self._path, self._stamp = path, f"{_build()} {stamp}\n".encode()
        self._own: dict[str, Any] = {}
        # Whether any of them comes from another run.
        self.inherited = False
        # Whether this run may add to them, however long it takes.
        self._open = False
        self._load()

    def get(self, name: str, make: Callable[[], T]) -> T:
        if name not in self._own:
            with self._alone():
                self._load()
                if name not in self._own:
                    self._own.setdefault(BEGUN, time.time())
                    if self.inherited and not (self._open or self._recent):
                        raise Incomplete
                    self._open = True
                    self._keep(name, make())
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
            else:
                self._own, self.inherited, made = {}, False, make(scratch)
                copy(scratch, own)
                self._keep(DATA, made)
        found: T = self._own[DATA]
        return found

    def begin_again(self, name: str, make: Callable[[], object]) -> None:
        """With the data and this, unless another stack has just done so."""
        with self._alone():
            old, data = self._own.get(BEGUN), {DATA: self._own[DATA]} if DATA in self._own else {}
            self._own, self._open = dict(data), True
            self._load()
            if self._own.get(BEGUN) in (None, old) or not self._recent:
                self._own, self.inherited = {**data, BEGUN: time.time()}, False
                self._keep(name, make())

    @property
    def _recent(self) -> bool:
        return bool(0 <= time.time() - self._own[BEGUN] <= RECENT_SECONDS)

    def _alone(self) -> AbstractContextManager[None]:
        return locked(self._path, WAIT_SECONDS) if self._path else nullcontext()

    def _keep(self, name: str, thing: object) -> None:
        self._own[name] = thing
        if self._path:
            write_atomic(self._path, self._stamp + zlib.compress(pickle.dumps(self._own), 1))

    def _load(self) -> None:
        with suppress(OSError, zlib.error):
            if self._path and (written := self._path.read_bytes()).startswith(self._stamp):
                theirs = pickle.loads(zlib.decompress(written[len(self._stamp) :]))
                if self._own.get(BEGUN) in (None, theirs.get(BEGUN)):
                    self.inherited |= bool(theirs.keys() - self._own.keys() - {DATA})
                    self._own = theirs | self._own
