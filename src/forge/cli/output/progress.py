"""Progress on standard error: live on a terminal, plain lines anywhere else."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from forge.cli.output.terminal import printable, tell
from forge.incident.progress import Progress


class PlainProgress(Progress):
    def __init__(self) -> None:
        self._began = time.monotonic()

    def phase(self, title: str) -> None:
        self._say(f"[{time.monotonic() - self._began:5.1f} s] {title}")

    def note(self, text: str) -> None:
        self._say(f"          {text}")

    def step(self, text: str) -> None:
        self.phase(text)

    def warn(self, text: str) -> None:
        self._say(f"warning: {text}")

    def _say(self, line: str) -> None:
        # With nobody left to read it, the clean-up must still go on.
        with suppress(OSError):
            tell(line)


class LiveProgress(Progress):
    def __init__(self) -> None:
        from rich.console import Console

        self._console = Console(stderr=True, highlight=False, markup=False)
        self._status = self._console.status("")
        self._title = ""
        self._notes: list[tuple[str, str]] = []
        self._began = time.monotonic()

    def phase(self, title: str) -> None:
        self.pause()
        self._title, self._began = printable(title), time.monotonic()
        self.waiting("")
        self._status.start()

    def note(self, text: str) -> None:
        self._add(f"  {text}", "dim")

    def step(self, text: str) -> None:
        self.waiting(text)

    def warn(self, text: str) -> None:
        self._add(f"! {text}", "yellow")

    def waiting(self, text: str) -> None:
        from rich.text import Text

        line = Text.assemble(self._title, (f"  {printable(text)}", "dim"), no_wrap=True)
        self._status.update(line if not self._notes else Text("\n").join([line, *self._texts()]))

    def pause(self) -> None:
        from rich.text import Text

        with suppress(OSError):
            self._status.stop()
            if self._title:
                took = f"  {time.monotonic() - self._began:.1f} s"
                self._console.print(Text.assemble(("• ", "cyan"), self._title, (took, "dim")))
            for note in self._texts():
                self._console.print(note, soft_wrap=True)
        self._title, self._notes = "", []

    def _add(self, text: str, style: str) -> None:
        self._notes.append((printable(text), style))
        if self._title:
            self.waiting("")
        else:
            self.pause()

    def _texts(self) -> list[Any]:
        from rich.text import Text

        return [Text(text, style) for text, style in self._notes]


@contextmanager
def show_progress() -> Iterator[Progress]:
    progress = LiveProgress() if sys.stderr.isatty() else PlainProgress()
    try:
        yield progress
    finally:
        progress.pause()
