"""A passing attempt's operations, as a script that does the same again."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field

from forge.stack.git.repository import Repository
from forge.timeline.operations import Operation

HEADER = "#!/bin/sh\nset -e\n"


@dataclass
class Replay:
    repository: Repository
    base: str
    lines: list[str] = field(default_factory=list)
    # The revisions that it builds or names, which tie it to the code that it was learned on.
    commits: list[str] = field(default_factory=list)
    _workspace: str = ""

    @classmethod
    def of(cls, repository: Repository, base: str, done: Sequence[Operation]) -> "Replay":
        replay = cls(repository, base)
        for it in (it for it in done if it.ended.ok):
            line, commit = f"ops {it.began.command}", it.ended.commit
            if commit and it.verb == "deploy":
                replay.edit(commit)
            elif commit and it.words[1:]:
                replay.commits.append(commit)
                line = f"ops rollback {repository.tree_of(commit)}"
            replay.lines.append(_given(it.ended.input) + line if it.ended.input else line)
        return replay

    @property
    def script(self) -> str:
        return HEADER + "".join(f"{line}\n" for line in self.lines)

    def edit(self, commit: str) -> None:
        """Make the workspace what this commit is."""
        if patch := self.repository.diff(self._workspace or self.base, commit):
            self.lines.append(f"{_given(patch.decode(errors='surrogateescape'))}git apply")
            self.commits.append(commit)
        self._workspace = commit


def _given(text: str) -> str:
    return f"printf %s {shlex.quote(text)} | "
