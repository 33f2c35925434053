"""A run's timeline on disk: one JSON object a line, appended as things happen."""

import fcntl
import json
import os
import stat
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from forge import upgrade
from forge.errors import BadInput, CannotJudge
from forge.masking import Masker
from forge.store import parsed, require_version, too_large
from forge.timeline import clock
from forge.timeline.events import Blind, Event, Opened, parse
from forge.timeline.terms import RULES_VERSION

VERSION = 2
TIMELINE_MB, LINE_MB = 1024, 64
# The fields that quote a responder or another program.
QUOTING = {
    *("reason", "detail", "output", "note", "feedback", "problem", "annotations"),
    *("command", "input", "found", "coverage", "changes", "slowest"),
}


@dataclass
class Timeline:
    """Several processes write it, and a reader follows it as it grows, parsing each line once."""

    path: Path
    masker: Masker = field(default_factory=Masker)
    _offset: int = 0
    _events: list[Event] = field(default_factory=list)

    @cached_property
    def epoch(self) -> float:
        return clock.epoch(self.opening().clock)

    def now(self) -> float:
        return round(self.epoch + time.monotonic(), 4)

    def append(self, event: Event) -> None:
        """A line that a crash or a full disk tore is ended first."""
        written = {"t": event.t, "kind": event.kind} | event.model_dump(exclude_unset=True)
        written |= {key: self.masker.document(written[key]) for key in QUOTING & written.keys()}
        try:
            with self.path.open("a+b", buffering=0) as file:
                fcntl.flock(file, fcntl.LOCK_EX)
                # Under the lock, so that the lines are in the order of their times.
                written["t"] = event.t if "t" in event.model_fields_set else self.now()
                line = json.dumps(written, separators=(",", ":"), allow_nan=False).encode() + b"\n"
                size = file.seek(0, os.SEEK_END)
                torn = size and os.pread(file.fileno(), 1, size - 1) != b"\n"
                if file.write(b"\n" + line if torn else line) < len(line):
                    raise CannotJudge(f"Cannot write {self.path}: the disk is full.")
        except OSError as error:
            raise CannotJudge(f"Cannot write {self.path}: {error.strerror}.") from None

    def opening(self) -> Opened:
        return self._opened(next(self._lines(0), b""))

    def read(self) -> list[Event]:
        for line in self._lines(self._offset):
            # A last line with no end is still being written, or was torn by a crash.
            if not line.endswith(b"\n"):
                break
            if line.strip():
                self._events += self._parsed(line) if self._events else [self._opened(line)]
            self._offset += len(line)
        if not self._events:
            raise CannotJudge(f"{self.path} is empty.")
        return self._events

    def _lines(self, offset: int) -> Iterator[bytes]:
        try:
            if not stat.S_ISREG((status := self.path.stat()).st_mode):
                raise BadInput(f"{self.path} is not a file.")
            if status.st_size > TIMELINE_MB << 20:
                raise too_large(self.path, TIMELINE_MB)
            with self.path.open("rb") as file:
                file.seek(offset)
                while line := file.readline((LINE_MB << 20) + 1):
                    if len(line) > LINE_MB << 20:
                        raise BadInput(f"{self.path} has a line past the limit of {LINE_MB} MB.")
                    yield line
        except OSError as error:
            raise CannotJudge(f"Cannot read {self.path}: {error.strerror}.") from None

    def _opened(self, line: bytes) -> Opened:
        try:
            written = parsed(json.loads, line.decode("utf-8-sig"), self.path)
            require_version(written, "timeline_version", VERSION, self.path)
            written = upgrade.opening(written)
            require_version(written["terms"], "rules_version", RULES_VERSION, self.path)
            return Opened.model_validate(written)
        except (ValueError, KeyError, TypeError):
            raise CannotJudge(f"The first line of {self.path} is damaged.") from None

    def _parsed(self, line: bytes) -> list[Event]:
        try:
            if "t" in (written := json.loads(line)):
                return [parse(it) for it in upgrade.events(written)]
        except (ValueError, KeyError, TypeError, RecursionError):
            pass
        # What the line said is unknown, and unknown is never healthy.
        return [Blind(t=self._events[-1].t, reason="A line of the timeline is damaged.")]
