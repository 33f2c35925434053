"""The commands of [data] and of scenarios. Their author wrote them, so they run unconfined."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from forge.errors import BadInput
from forge.processes.process import ending
from forge.stack import logs
from forge.stack.launcher import Launcher
from forge.stack.layout import Layout
from forge.stack.processes import Child
from forge.stack.sandbox.policy import Policy

SECONDS = 300
HEAD_START_SECONDS = 2


@dataclass(frozen=True)
class OwnCommands:
    launcher: Launcher
    layout: Layout
    env: Mapping[str, str]
    seed: int

    def run(self, commands: Sequence[Sequence[str]], file: Path) -> None:
        """`file` names them, and they run in its folder."""
        for command in commands:
            started = self.start(command, file)
            if outcome := started.child.finish(SECONDS):
                raise started.failure(outcome)

    def start(self, command: Sequence[str], file: Path) -> "Started":
        layout, env = self.layout, {"PYTHONDONTWRITEBYTECODE": "1", **self.env}
        policy = Policy(file.parent, layout.run / "scratch", env=env)
        launch = self.launcher.unconfined().launch(
            command, policy, layout.data, seed=str(self.seed), logs=str(layout.logs)
        )
        log = layout.run / f"command-{os.urandom(2).hex()}.log"
        child = Child.logged(layout.run / "processes", launch, log, nice=True)
        return Started(child, f"{file}: {' '.join(command)}", log)


@dataclass(frozen=True)
class Started:
    child: Child
    named: str
    log: Path

    def failure(self, outcome: int | str) -> BadInput:
        return BadInput(f"{self.named} {ending(outcome)}:\n{logs.tail(self.log)}")


class LastingCommands:
    """Commands that may stay running. Each gives the one before it a moment to end."""

    def __init__(self) -> None:
        self._started: list[Started] = []

    def start(self, commands: Sequence[Sequence[str]], file: Path, own: OwnCommands) -> None:
        for command in commands:
            for before in self._started[-1:]:
                with suppress(subprocess.TimeoutExpired):
                    before.child.popen.wait(HEAD_START_SECONDS)
            self._started.append(own.start(command, file))

    def require_sound(self) -> None:
        for started in self._started:
            if code := started.child.exit_code:
                raise started.failure(code)

    def stop(self) -> None:
        while self._started:
            self._started.pop().child.stop()
