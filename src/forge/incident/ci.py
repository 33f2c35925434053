"""The CI gate: the use case's commands, on an export of the commit, under confinement."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from forge.errors import CannotJudge
from forge.incident.brief import shown
from forge.stack import logs
from forge.stack.bridge import NO_SANDBOX
from forge.stack.launcher import Launcher
from forge.stack.layout import remove, renew
from forge.stack.processes import Child, ending
from forge.stack.repository import Repository
from forge.stack.sandbox import Cell
from forge.usecase.schema import StackFile

FEEDBACK_LINES = 80
NOT_FOUND = (126, 127)


@dataclass(frozen=True)
class CiResult:
    ok: bool
    detail: str
    output: str = ""


@dataclass(frozen=True)
class Ci:
    """`folder` is scratch space, and `registry` where its processes are written down."""

    spec: StackFile
    launcher: Launcher
    repository: Repository
    folder: Path
    registry: Path

    def run(self, commit: str, log: Path, more: Sequence[Sequence[str]] = ()) -> CiResult:
        began, commands = time.monotonic(), [*self.spec.ci.commands, *more]
        self.repository.export(commit, renew(self.folder) / "app")
        (data := self.folder / "data").mkdir()
        ports = self.launcher.addresses.services
        others = [
            name for name, service in self.spec.services.items() if not service.from_workspace
        ]
        reaches = [ports[name] for name in others if name in ports]
        cell = Cell(self.folder / "app", self.folder, reaches=reaches, env=self.spec.ci.env)
        try:
            for command in commands:
                since = log.stat().st_size if log.exists() else 0
                left = self.spec.ci.timeout_seconds - (time.monotonic() - began)
                launch = self.launcher.launch(command, cell, data)
                child = Child.logged(self.registry, launch, log, nice=True)
                if (code := self._finish(child, left, log)) != 0:
                    return self._red(command, code, logs.tail(log, FEEDBACK_LINES, since))
        finally:
            remove(self.folder)
        count = f"{len(commands)} command{'s' * (len(commands) > 1)}"
        return CiResult(True, f"{count} passed in {time.monotonic() - began:.1f} s")

    def _finish(self, child: Child, seconds: float, log: Path) -> int | str:
        def check() -> str | None:
            logs.trim(log)
            return child.over_memory(self.spec.workspace.memory_mb)

        return child.finish(seconds, check)

    def _red(self, command: Sequence[str], code: int | str, output: str) -> CiResult:
        named = shown(command)
        no_sandbox = code == NO_SANDBOX and self.launcher.sandbox.name != "none"
        # A program of the workspace is the responder's to keep; one of the machine's is not.
        no_program = code in NOT_FOUND and "/" not in command[0] and command[0] in output
        if no_sandbox or (no_program and len(output.splitlines()) == 1):
            raise CannotJudge(f"CI could not start `{named}`:\n{output}")
        return CiResult(False, f"`{named}` {ending(code)}", output)
