"""A run's timeline: one JSON object a line, appended as things happen."""

import fcntl
import json
import os
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from forge.errors import CannotJudge
from forge.masking import masked
from forge.store import require_version

VERSION = 1
Event = dict[str, Any]
# A verdict rests on these, and the use case itself sets them.
IDENTIFYING = ("alertname", "service", "role")


@dataclass(frozen=True)
class Timeline:
    path: Path
    # What a service may have put into an alert's labels or annotations.
    secrets: Sequence[str] = field(default=(), repr=False, compare=False)

    def append(self, kind: str, **fields: Any) -> Event:
        """Several processes write. A line that a crash or a full disk tore is ended first."""
        event = {"t": round(time.time(), 4), "kind": kind, **fields}
        for alert in (event, *event.get("alerts", ())) if self.secrets else ():
            for part in ("labels", "annotations"):
                for name in (alert.get(part) or {}).keys() - IDENTIFYING:
                    alert[part][name] = masked(alert[part][name], self.secrets)
        line = json.dumps(event, separators=(",", ":"), allow_nan=False).encode() + b"\n"
        try:
            with self.path.open("a+b", buffering=0) as file:
                fcntl.flock(file, fcntl.LOCK_EX)
                size = file.seek(0, os.SEEK_END)
                torn = size and os.pread(file.fileno(), 1, size - 1) != b"\n"
                if file.write(b"\n" + line if torn else line) < len(line):
                    raise CannotJudge(f"Cannot write {self.path}: the disk is full.")
        except OSError as error:
            raise CannotJudge(f"Cannot write {self.path}: {error.strerror}.") from None
        return event

    def opening(self) -> Event:
        with self.path.open("rb") as file:
            event: Event = json.loads(file.readline())
        return event

    def read(self) -> list[Event]:
        return Follower(self.path).events()


class Follower:
    """Reads a growing timeline, parsing each line once."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._offset = 0
        self._events: list[Event] = []

    def events(self) -> list[Event]:
        try:
            with self._path.open("rb") as file:
                file.seek(self._offset)
                # A last line with no end is still being written, or was torn by a crash.
                whole, newline, _ = file.read().rpartition(b"\n")
        except OSError as error:
            raise CannotJudge(f"Cannot read {self._path}: {error.strerror}.") from None
        self._offset += len(whole) + len(newline)
        for line in filter(bytes.strip, whole.split(b"\n")):
            self._events.append(self._parsed(line))
        if not self._events:
            raise CannotJudge(f"{self._path} is empty.")
        require_version(self._events[0], "timeline_version", VERSION, self._path)
        return self._events

    def _parsed(self, line: bytes) -> Event:
        try:
            event: Event = json.loads(line)
            if isinstance(event["t"], int | float) and event["kind"]:
                return event
        except (ValueError, KeyError, TypeError):
            pass
        # What the line said is unknown, and unknown is never healthy.
        when = self._events[-1]["t"] if self._events else 0
        return {"t": when, "kind": "blind", "reason": "A line of the timeline is damaged."}
