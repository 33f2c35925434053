"""What a button does: it runs the `forge` command, so the two can never disagree."""

import asyncio
import os
import signal
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import suppress

from forge import home
from forge.errors import BadInput
from forge.remediation import Entry
from forge.usecase.locate import Location
from forge.usecase.messages import require_known

# verb -> the options that it takes from the page
VERBS: dict[str, tuple[str, ...]] = {
    "e2e": ("scenario", "runner"),
    "up": (),
    "incident": ("scenario", "runner"),
    "quiesce": ("scenario",),
    "arm": ("scenario",),
    "run": ("runner",),
    "auto": ("scenario",),
    "verify": (),
    "doctor": (),
    "down": (),
}
# No `external`: a page must not be able to name a command to run.
RUNNERS = ("scripted", "ladder", "model")
DECISIONS = {
    "accept": ("note", "attempt", "seen"),
    "retry": ("note", "prompt"),
    "dismiss": ("note",),
}
MOST_OUTPUT_BYTES = 1 << 20


def verb_arguments(location: Location, form: Mapping[str, str]) -> list[str]:
    require_known("action", "verb", verb := form.get("action", ""), VERBS)
    if form.get("runner"):
        require_known("runner", "runner", form["runner"], RUNNERS)
    return [verb, str(location.folder), *_options(VERBS[verb], form)]


def review_arguments(entry: Entry, form: Mapping[str, str]) -> list[str]:
    require_known("action", "decision", decision := form.get("action", ""), DECISIONS)
    return ["review", decision, entry.id, *_options(DECISIONS[decision], form)]


def _options(names: Sequence[str], form: Mapping[str, str]) -> list[str]:
    options = [f"--{name}={form[name]}" for name in names if form.get(name)]
    if any("\0" in option for option in options):
        raise BadInput("The text holds a NUL character, which no command can take. Remove it.")
    return options


class Job:
    """It outlives the page that started it, and any page can follow it from its start."""

    def __init__(self, arguments: Sequence[str]) -> None:
        self.arguments = arguments
        self.output = bytearray()
        self.exit_code: int | None = None
        self._process: asyncio.subprocess.Process | None = None
        self._changed = asyncio.Condition()
        self.task = asyncio.create_task(self._run())

    async def follow(self) -> AsyncIterator[bytes]:
        sent = 0
        while sent < len(self.output) or self.exit_code is None:
            async with self._changed:
                if sent == len(self.output) and self.exit_code is None:
                    await self._changed.wait()
            if more := bytes(self.output[sent:]):
                sent += len(more)
                yield more

    def stop(self) -> None:
        """As Ctrl-C would: the command cleans up, and a run gets its record."""
        if self._process and self.exit_code is None:
            with suppress(ProcessLookupError):
                self._process.send_signal(signal.SIGTERM)

    async def _run(self) -> None:
        code = 3
        try:
            self._process = process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-u", "-m", "forge", *self.arguments),
                stdin=asyncio.subprocess.DEVNULL,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.STDOUT,
                env=os.environ | {"FORGE_HOME": str(home.home()), "PYTHONIOENCODING": "utf-8"},
                start_new_session=True,
            )
            assert process.stdout
            while chunk := await process.stdout.read(1 << 16):
                async with self._changed:
                    self.output += chunk[: max(0, MOST_OUTPUT_BYTES - len(self.output))]
                    self._changed.notify_all()
            code = await process.wait()
        except OSError as error:
            self.output += f"forge could not be started: {error.strerror}.".encode()
        finally:
            async with self._changed:
                self.exit_code = code
                self._changed.notify_all()
