"""A history that differs from run to run, and always ends in the same files.

[workspace] recent holds commits that the source already has. Some are taken back out, in an order
that the seed decides, and then committed again among the fault's own.
"""

import email
import email.policy
import random
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from forge.errors import BadInput
from forge.stack.git.history import ONE_COMMIT, files_of, read_patch
from forge.stack.git.repository import Repository
from forge.usecase.model import UseCase
from forge.usecase.values import age_seconds

SHARE_SHOWN = 0.8
YOUNGEST_SECONDS = 600


@dataclass(frozen=True)
class Commit:
    file: Path
    patch: bytes
    message: str
    author: str | None
    age_seconds: float = 0


def read_commit(path: Path) -> Commit:
    """From a file as `git format-patch` writes it."""
    patch = read_patch(path)
    mail = email.message_from_string(patch.decode(errors="replace"), policy=email.policy.default)
    if not (mail["Subject"] and files_of(patch)):
        raise BadInput(f"{path} needs a Subject line and a diff. Write it with `git format-patch`.")
    subject = re.sub(r"^\[PATCH[^]]*\] *", "", mail["Subject"])
    body = re.split(r"(?m)^(?:---|diff --git)", str(mail.get_payload()), maxsplit=1)[0]
    return Commit(path, patch, f"{subject}\n\n{body}", mail["From"] and str(mail["From"]))


def retell(repository: Repository, use_case: UseCase, seed: int, faults: Sequence[Commit]) -> str:
    """Replace the history that leads to HEAD, whose last commits are `faults`. Returns the new."""
    steps = use_case.spec.workspace.history or ONE_COMMIT
    # Commits that share no file can change places.
    faulty = {file for it in faults for file in files_of(it.patch)}
    pool = [it for it in map(read_commit, use_case.recent) if faulty.isdisjoint(files_of(it.patch))]
    rng, oldest = random.Random(seed), age_seconds(steps[-1].age)
    chosen = [
        replace(it, age_seconds=min(YOUNGEST_SECONDS + oldest * rng.random() ** 3, oldest))
        for it in rng.sample(pool, round(SHARE_SHOWN * len(pool)))
    ]
    newest_first = sorted([*reversed(faults), *chosen], key=lambda it: it.age_seconds)
    trees = repository.undone("HEAD", [it.patch for it in newest_first])
    head = None
    for number, step in enumerate(steps, 1):
        was = f"HEAD~{len(faults) + len(steps) - number}"
        tree = trees[-1] if step is steps[-1] else repository.with_versions_of(was, trees[-1])
        head = repository.commit(tree, head, step.message, age_seconds(step.age), step.author)
    for it, after, before in reversed(list(zip(newest_first, trees, trees[1:], strict=False))):
        # One that a newer commit builds on could not be taken out, and stays in the older history.
        if after != before:
            head = repository.commit(after, head, it.message, it.age_seconds, it.author)
    assert head
    repository.move_head(head)
    return head


def with_earlier_files(repository: Repository, tip: str, tree: str) -> str:
    """The same commits again, with each of their files as this tree has it. Returns the last."""
    log = repository.git("log", "--reverse", "-z", "--format=%H%n%ct%n%an <%ae>%n%B", tip)
    head = None
    for entry in filter(None, log.decode(errors="replace").split("\0")):
        commit, date, author, message = entry.split("\n", 3)
        own = tree if commit == tip else repository.with_versions_of(commit, tree)
        head = repository.commit(own, head, message, time.time() - int(date), author)
    assert head
    return head
