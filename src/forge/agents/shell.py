"""A shell in the work area, one command at a time: for the built-in agent and the Python API."""

import time
from dataclasses import dataclass

from forge.agents.access import AgentLimits
from forge.agents.submission import Submission
from forge.agents.work_area import WorkArea
from forge.stack.processes import Child
from forge.stack.sandbox.policy import Policy

SECONDS = 120
# As `timeout` and a shell report a command that was stopped.
TIMED_OUT, KILLED = 124, 137


@dataclass(frozen=True)
class ShellResult:
    exit_code: int
    # Standard output and standard error, as they came.
    output: str
    # Why Forge stopped the command, if it did. The output then ends with it too.
    stopped: str | None = None
    submitted: bool = False


@dataclass
class Shell:
    area: WorkArea
    policy: Policy
    limits: AgentLimits
    submission: Submission | None = None

    def run(self, command: str | bytes, seconds: float) -> ShellResult:
        # In a file, because an argument has a size limit and cannot hold every character.
        (self.area.tools.host / "command").write_bytes(
            command if isinstance(command, bytes) else command.encode(errors="replace")
        )
        argv = ["bash", f"{self.area.seen(self.area.tools)}/command"]
        path, limits = self.area.folder / "output.log", self.limits

        def check(child: Child) -> str | None:
            flooding = path.stat().st_size > limits.output_bytes
            return "wrote too much output" if flooding else child.over_memory(limits.memory_mb)

        deadline = time.monotonic() + seconds
        with path.open("w+b") as output:
            end = self.area.work(self.policy, argv, seconds, check, 1, stdout=output, stderr=output)
            output.seek(0)
            said = output.read(limits.output_bytes).decode(errors="replace")
        self.submission = end.submission
        if isinstance(end.outcome, int):
            return ShellResult(end.outcome, said, None, bool(end.submission))
        code = TIMED_OUT if time.monotonic() > deadline else KILLED
        said = f"{said}\n[the command {end.outcome}]".lstrip("\n")
        return ShellResult(code, said, end.outcome, bool(end.submission))
