"""A scenario's own commands. Its author wrote them, so they run unconfined."""

import os
from collections.abc import Sequence
from pathlib import Path

from forge.errors import BadInput
from forge.stack import logs
from forge.stack.launcher import Launcher
from forge.stack.layout import Layout
from forge.stack.processes import Child, ending
from forge.stack.sandbox.policy import Policy

SECONDS = 300


def run_commands(
    commands: Sequence[Sequence[str]], folder: Path, launcher: Launcher, layout: Layout
) -> None:
    policy = Policy(folder, layout.run / "scratch", env={"PYTHONDONTWRITEBYTECODE": "1"})
    for command in commands:
        log = layout.run / f"command-{os.urandom(2).hex()}.log"
        launch = launcher.unconfined().launch(command, policy, layout.data)
        if code := Child.logged(layout.run / "processes", launch, log, nice=True).finish(SECONDS):
            where = folder / "scenario.toml"
            raise BadInput(f"{where}: {' '.join(command)} {ending(code)}:\n{logs.tail(log)}")
