"""What a button does: it runs the `forge` command, so the two can never disagree."""

import asyncio
import os
import signal
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from forge import home
from forge.drill.person import has_taken
from forge.drill.stacks.state import StackState
from forge.errors import BadInput
from forge.faults.injection import load_use_case
from forge.remediation import Entry
from forge.stack.layout import Layout
from forge.stack.supervisor import client
from forge.usecase.locate import Location
from forge.usecase.messages import require_known
from forge.usecase.model import UseCase


class Step(NamedTuple):
    explanation: str
    # The options that it takes from the page.
    options: tuple[str, ...] = ()


STEPS = {
    "e2e": Step("Start the stack, run a drill, and stop it.", ("scenario", "runner")),
    "up": Step("Start the services, Prometheus and the load, and leave them running."),
    "incident": Step("Run a drill on a stack that is up.", ("scenario", "runner")),
    "quiesce": Step(
        "Wipe what earlier runs left, and wait until no alert is active.", ("scenario",)
    ),
    "arm": Step("Put the fault in, and wait for its alert.", ("scenario",)),
    "run": Step("After arm: submit the fix, and grade it.", ("runner",)),
    "auto": Step("Run a drill that tries a known fix, then a model, then asks you.", ("scenario",)),
    "verify": Step("Grade the last run again, and check its record."),
    "doctor": Step("Say what this machine lacks."),
    "down": Step("Stop the stack."),
}
# No `external`: a page must not be able to name a command to run.
RUNNERS = {
    "scripted": "the stored fix, with no model",
    "model": "the model that you have set up",
    "ladder": "a learned fix, or else the model",
}
# A whole drill, on the stack as it is. With the second, a person is the responder.
DRILL, TAKE = "drill", "take"
GENERATE = "generate"
DECISIONS = {
    "accept": ("note", "attempt", "seen"),
    "retry": ("note", "prompt", "seen"),
    "dismiss": ("note", "seen"),
    "reopen": (),
}
MOST_OUTPUT_BYTES = 1 << 20


def cheats(use_case: UseCase) -> dict[str, tuple[str, Path]]:
    """Each harmful fix with its scenario, by what a page calls it."""
    scenarios = use_case.scenarios.values()
    return {f"{it.id}/{path.name}": (it.id, path) for it in scenarios for path in it.cheats}


def verb_arguments(location: Location, form: Mapping[str, str]) -> list[str]:
    action = form.get("action", "")
    require_known("action", "verb", action, [DRILL, TAKE, GENERATE, *STEPS])
    if action == GENERATE:
        options = _options(("count", "kind", "seed"), form)
        return ["scenario", GENERATE, str(location.folder), *options]
    verb, runner, fix = action, form.get("runner", ""), []
    if action in (DRILL, TAKE):
        verb = _drill_verb(Layout.of(location), form.get("scenario", ""))
    # A person's work is graded, whoever else the page had chosen to fix it.
    if action == TAKE or (verb == "run" and has_taken(Layout.of(location))):
        runner = "external"
    elif "/" in runner:
        require_known("runner", "harmful fix", runner, known := cheats(load_use_case(location)))
        runner, fix = "", [f"--patch={known[runner][1]}"] * ("runner" in STEPS[verb].options)
    elif runner:
        require_known("runner", "runner", runner, RUNNERS)
    options = _options(STEPS[verb].options, {**form, "runner": runner})
    return [verb, str(location.folder), *options, *fix]


def _drill_verb(layout: Layout, scenario: str) -> str:
    if not client.reach(layout):
        return "e2e"
    # A new incident would replace the armed one, for which a person may have submitted a fix.
    state = StackState.read(layout)
    return "run" if state.phase == "armed" and scenario in ("", state.scenario) else "incident"


def review_arguments(entry: Entry, form: Mapping[str, str]) -> list[str]:
    require_known("action", "decision", decision := form.get("action", ""), DECISIONS)
    return ["review", decision, entry.id, *_options(DECISIONS[decision], form)]


def _options(names: Sequence[str], form: Mapping[str, str]) -> list[str]:
    options = [f"--{name}={form[name]}" for name in names if form.get(name)]
    if any("\0" in option for option in options):
        raise BadInput("The text holds a NUL character, which no command can take. Remove it.")
    return options


def _environment() -> dict[str, str]:
    """The command is Forge, which calls models and sends notices, and takes no webhook here."""
    own = {name: it for name, it in os.environ.items() if name != "FORGE_WATCH_TOKEN"}
    return own | {"FORGE_HOME": str(home.home()), "PYTHONIOENCODING": "utf-8"}


class Job:
    """It outlives the page that started it, and any page can follow it from its start."""

    def __init__(self, arguments: Sequence[str], form: Mapping[str, str] | None = None) -> None:
        self.id = os.urandom(4).hex()
        self.arguments = arguments
        # What the page that started it had chosen.
        self.form = form or {}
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
                env=_environment(),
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
