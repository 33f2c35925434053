"""A scenario's own commands. Its author wrote them, so they run unconfined."""

import os
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from forge.errors import BadInput
from forge.stack import logs
from forge.stack.launcher import Launcher
from forge.stack.layout import Layout
from forge.stack.processes import Child, ending
from forge.stack.sandbox.policy import Policy
from forge.usecase.model import Scenario

SECONDS = 300
HEAD_START_SECONDS = 2


def run_commands(
    commands: Sequence[Sequence[str]], folder: Path, launcher: Launcher, layout: Layout
) -> None:
    for command in commands:
        started = OwnCommand(command, folder, launcher, layout)
        if outcome := started.child.finish(SECONDS):
            raise started.failure(outcome)


class OwnCommand:
    def __init__(
        self, command: Sequence[str], folder: Path, launcher: Launcher, layout: Layout
    ) -> None:
        policy = Policy(folder, layout.run / "scratch", env={"PYTHONDONTWRITEBYTECODE": "1"})
        launch = launcher.unconfined().launch(command, policy, layout.data)
        self._named = f"{folder / 'scenario.toml'}: {' '.join(command)}"
        self._log = layout.run / f"command-{os.urandom(2).hex()}.log"
        self.child = Child.logged(layout.run / "processes", launch, self._log, nice=True)

    def failure(self, outcome: int | str) -> BadInput:
        return BadInput(f"{self._named} {ending(outcome)}:\n{logs.tail(self._log)}")


class AfterStart:
    """Commands that may stay running. Each gives the one before it a moment to end."""

    def __init__(self, launcher: Launcher, layout: Layout) -> None:
        self._launcher, self._layout = launcher, layout
        self._started: list[OwnCommand] = []

    def start(self, scenario: Scenario) -> None:
        for command in scenario.spec.inject.after_start:
            for before in self._started[-1:]:
                with suppress(subprocess.TimeoutExpired):
                    before.child.popen.wait(HEAD_START_SECONDS)
            self._started.append(OwnCommand(command, scenario.folder, self._launcher, self._layout))

    def require_sound(self) -> None:
        for started in self._started:
            if code := started.child.exit_code:
                raise started.failure(code)

    def stop(self) -> None:
        while self._started:
            self._started.pop().child.stop()
