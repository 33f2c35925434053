"""What every renderer takes and gives."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path
from typing import Any, Protocol

from forge.assets.shots import Shot
from forge.errors import BadInput, CannotJudge

NO_SEED = "The renderer takes no seed, so the one recorded here had no effect."


class RenderFailed(CannotJudge):
    """This one picture could not be made. A renderer that is gone raises plain CannotJudge."""


class WorkflowRefused(BadInput, RenderFailed):
    """What the renderer was set up with would fail every shot."""

    exit_code = BadInput.exit_code


@dataclass(frozen=True)
class RenderJob:
    shot_id: str
    prompt: str
    seed: int
    output: Path
    columns: Mapping[str, Any] = field(default_factory=dict)
    timeout_seconds: float = 900
    negative: str = ""  # the shot's `negative` column, and what the lore rules out
    references: Mapping[str, Sequence[Path]] = field(default_factory=dict)  # by character

    @property
    def each_reference(self) -> list[Path]:
        """The first of each character, then the second of each, and so on."""
        return [it for row in zip_longest(*self.references.values()) for it in row if it]


class Renderer(Protocol):
    def dispatch_shots(self, shots: Sequence[RenderJob]) -> Sequence[Path]:
        """Render each job to its `output`, and return where the pictures are. Threads share it."""


class BaseRenderer(ABC):
    """A renderer that makes one picture at a time, and that a batch can check and stop."""

    takes_seed = True
    binds: Sequence[str] = ()  # the columns that it uses

    def dispatch_shots(self, shots: Sequence[RenderJob]) -> list[Path]:
        for job in shots:
            job.output.parent.mkdir(parents=True, exist_ok=True)
            self.render(job)
        return [job.output for job in shots]

    @abstractmethod
    def render(self, job: RenderJob) -> None: ...

    def bound(self, columns: Mapping[str, Any]) -> dict[str, Any]:
        """For each column that it is set up to take, what it would send."""
        return {it: str(columns.get(it, "")) for it in self.binds}

    def check(self, shots: Sequence[Shot]) -> None:
        """Raise now whatever would stop every one of these shots."""
        for column in self.binds:
            if not any(column in it.columns for it in shots):
                raise BadInput(f"--bind: no shot has a column {column}.")

    def cancel(self) -> None:  # noqa: B027
        """Stop the renders that are under way."""
