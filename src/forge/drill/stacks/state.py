"""What a stack is in the middle of, kept on disk so that the next command can finish it."""

from dataclasses import asdict, dataclass
from typing import Literal

from forge import home
from forge.incident.run import Run
from forge.stack.layout import Layout
from forge.store import read_json, write_json

Phase = Literal["up", "arming", "regressed", "armed", "running"]


@dataclass(frozen=True)
class StackState:
    phase: Phase = "up"
    scenario: str | None = None
    # The faulty commit, for as long as it is what the stack goes back to.
    fault: str | None = None
    # The open run, and where a copy of its record goes: from the home, where they lie in it.
    run_folder: str | None = None
    records: str | None = None
    # The commit that works, where the use case's own workspace is not it.
    healthy: str | None = None

    @classmethod
    def read(cls, layout: Layout) -> "StackState":
        return cls(**read_json(layout.drill)) if layout.drill.exists() else cls()

    def write(self, layout: Layout) -> None:
        write_json(layout.drill, asdict(self))

    @property
    def run(self) -> Run | None:
        return Run(home.home() / self.run_folder) if self.run_folder else None

    @property
    def in_a_command(self) -> bool:
        """These phases end with the command that began them, unless it was killed."""
        return self.phase in ("arming", "running")
