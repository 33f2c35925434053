"""What a kind of fault is. Each overrides only what it has a part in."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Protocol

from forge.stack.git.recent import Commit
from forge.stack.git.repository import Repository
from forge.stack.supervisor.server import Supervisor
from forge.usecase.model import Scenario
from forge.usecase.schema import StackFile
from forge.usecase.values import Table


class Fault(Protocol):
    """No kind undoes itself. The stack takes any fault back, with the revision, the data and
    whatever `start` began."""

    # For reports.
    NAME: ClassVar[str]
    # Its keys of [inject].
    Keys: ClassVar[type[Table]]

    def __init__(self, keys: Any, scenario: Scenario) -> None: ...

    def check(self, stack: StackFile) -> None:
        """Raises BadInput for a file, service or placeholder that is not there."""

    def where(self) -> Sequence[str]:
        """The files, settings, links or commands that it lies in."""

    def history(self, repository: Repository) -> str | None:
        """A commit that takes the workspace's place."""
        return None

    def earlier(self, repository: Repository) -> str | None:
        """A tree whose files the workspace's history is to have, until `commits` change them."""
        return None

    def commits(self) -> Sequence[Commit]:
        """Made on top of the workspace, the oldest first."""
        return ()

    def healthy(self, repository: Repository, faulty: str) -> str | None:
        """The revision that works, where the workspace's is not it."""
        return None

    def settings(self) -> Mapping[str, Mapping[str, str]]:
        """By service: what is laid over stack.toml's `env`, for the fix too."""
        return {}

    def apply(self, stack: Supervisor) -> None:
        """Once, before the faulty revision starts. Each attempt begins with the data as left."""

    def start(self, stack: Supervisor) -> None:
        """For each attempt, once the faulty revision serves."""

    def actions(self) -> Sequence[Sequence[str]]:
        """What `apply` and `start` do, in words that stay the same, to know it by another time."""
        return ()
