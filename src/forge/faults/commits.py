"""A fault in the code: commits on top of the workspace, faulty or innocent."""

from dataclasses import dataclass
from typing import Self

from pydantic import model_validator

from forge.errors import BadInput
from forge.faults.fault import Fault
from forge.stack.git.history import files_of, read_patch
from forge.stack.git.recent import Commit
from forge.stack.git.repository import Repository
from forge.usecase.messages import require_path
from forge.usecase.model import Scenario
from forge.usecase.schema import StackFile
from forge.usecase.values import Age, Author, Table, age_seconds, key


class FaultCommit(Table):
    patch: str = key("A patch, with paths relative to the workspace.")
    message: str = key("The commit's message.")
    age: Age = key('How long ago it was made: "45m", "6h" or "12d".', "20m")
    author: Author | None = key('Who made it: "Some Team <team@example.com>".', None)


class CommitKeys(Table):
    patch: str | None = key(
        "A patch that becomes the newest commit. Its paths are relative to the workspace.", None
    )
    commit_message: str | None = key("The message for `patch`.", None)
    commits: list[FaultCommit] = key("Commits, faulty or innocent, oldest first.", [])
    earlier: str | None = key("A patch that takes out of the history what the commits add.", None)

    @model_validator(mode="after")
    def _commits_are_in_order(self) -> Self:
        if self.commit_message and not self.patch:
            raise ValueError("commit_message goes with patch")
        if self.earlier and not (self.commits or self.patch):
            raise ValueError("earlier goes with commits")
        ages = [age_seconds(commit.age) for commit in self.commits]
        if ages != sorted(ages, reverse=True):
            raise ValueError("list the commits from the oldest to the newest")
        return self


@dataclass(frozen=True)
class Commits(Fault):
    NAME = "code"

    Keys = CommitKeys
    keys: CommitKeys
    scenario: Scenario

    def check(self, stack: StackFile) -> None:
        for patch in filter(None, [self.keys.earlier, *(it.patch for it in self._listed)]):
            require_path(f"{self.scenario.file}: inject", self.scenario.folder / patch)

    def where(self) -> list[str]:
        return [name for commit in self.commits() for name in files_of(commit.patch)]

    def earlier(self, repository: Repository) -> str | None:
        if not self.keys.earlier:
            return None
        path = self.scenario.folder / self.keys.earlier
        return repository.patched("HEAD", read_patch(path), f"The patch {path}")

    def commits(self) -> list[Commit]:
        found = []
        for it in self._listed:
            if not (patch := read_patch(path := self.scenario.folder / it.patch)).strip():
                raise BadInput(f"The patch {path} is empty. Write it with `git diff`.")
            found.append(Commit(path, patch, it.message, it.author, age_seconds(it.age)))
        return found

    @property
    def _listed(self) -> list[FaultCommit]:
        if not (keys := self.keys).patch:
            return keys.commits
        message = keys.commit_message or "Update the service"
        age = min(["20m", *(commit.age for commit in keys.commits)], key=age_seconds)
        return [*keys.commits, FaultCommit(patch=keys.patch, message=message, age=age)]
