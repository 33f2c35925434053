"""A run's timeline on disk: one JSON object a line, appended as things happen."""

import fcntl
import json
import os
import time
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from forge.errors import CannotJudge
from forge.masking import Masker
from forge.store import require_version
from forge.timeline import clock
from forge.timeline.events import Blind, Event, Opened, parse
from forge.timeline.terms import RULES_VERSION

VERSION = 2
# The fields that quote a responder or another program.
QUOTING = {
    *("reason", "detail", "output", "note", "feedback", "problem", "annotations"),
    *("command", "input"),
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
        with self.path.open("rb") as file:
            return self._opened(file.readline())

    def read(self) -> list[Event]:
        try:
            with self.path.open("rb") as file:
                file.seek(self._offset)
                # A last line with no end is still being written, or was torn by a crash.
                whole, newline, _ = file.read().rpartition(b"\n")
        except OSError as error:
            raise CannotJudge(f"Cannot read {self.path}: {error.strerror}.") from None
        self._offset += len(whole) + len(newline)
        for line in filter(bytes.strip, whole.split(b"\n")):
            self._events.append(self._parsed(line) if self._events else self._opened(line))
        if not self._events:
            raise CannotJudge(f"{self.path} is empty.")
        return self._events

    def _opened(self, line: bytes) -> Opened:
        try:
            require_version(written := json.loads(line), "timeline_version", VERSION, self.path)
            rules = {"rules_version": 1} | written["terms"]
            require_version(rules, "rules_version", RULES_VERSION, self.path)
            return Opened.model_validate(written)
        except (ValueError, KeyError, TypeError):
            raise CannotJudge(f"The first line of {self.path} is damaged.") from None

    def _parsed(self, line: bytes) -> Event:
        try:
            if "t" in (written := json.loads(line)):
                return parse(written)
        except (ValueError, KeyError, TypeError):
            pass
        # What the line said is unknown, and unknown is never healthy.
        return Blind(t=self._events[-1].t, reason="A line of the timeline is damaged.")
