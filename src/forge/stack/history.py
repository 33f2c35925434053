"""The commits that a use case's workspace starts from, and those that put a fault in."""

import codecs
import os
from pathlib import Path, PurePosixPath

from forge.errors import BadInput, CannotJudge
from forge.stack.repository import MAX_CHANGE_BYTES, Repository, git
from forge.usecase.model import Scenario, UseCase
from forge.usecase.schema import PastCommit, age_seconds

ONE_COMMIT = [PastCommit(message="Initial commit", age="400d")]


def read_patch(path: Path) -> bytes:
    """A patch as git wrote it, even after an editor added a BOM or changed its line endings."""
    try:
        with path.open("rb") as file:
            patch = file.read(MAX_CHANGE_BYTES + 1)
    except OSError as error:
        raise BadInput(f"Cannot read the patch {path}: {error.strerror}.") from None
    if len(patch) > MAX_CHANGE_BYTES:
        raise BadInput(f"The patch {path} is over the limit of {MAX_CHANGE_BYTES >> 20} MB.")
    if b"\0" in patch[:8]:
        raise BadInput(f"The patch {path} is not UTF-8 (is it UTF-16?). Save it as UTF-8.")
    patch = patch.removeprefix(codecs.BOM_UTF8)
    # Git ends its own header lines with LF, whatever the files that it compares do.
    if patch.partition(b"\n")[0].endswith(b"\r"):
        patch = patch.replace(b"\r\n", b"\n")
    return patch if patch.endswith(b"\n") or not patch else patch + b"\n"


def origin_is_current(use_case: UseCase, origin: Path) -> bool:
    try:
        built_from = (origin / "built-from").read_text()
        Repository(origin).git("fsck", "--connectivity-only", "--no-dangling", "HEAD")
    except (OSError, CannotJudge):
        return False
    return built_from == use_case.stack_hash


def build_origin(use_case: UseCase, origin: Path) -> None:
    """Commit the healthy source, in the steps of [[workspace.history]]; the last takes the rest."""
    repository = Repository.create(origin)
    names = _source_files(use_case.source, repository)
    steps = use_case.spec.workspace.history or ONE_COMMIT
    head, so_far = None, set[PurePosixPath]()
    for step in steps:
        so_far.update(map(PurePosixPath, step.paths))
        taken = [name for name in names if step is steps[-1] or _under(name, so_far)]
        tree = repository.stored(use_case.source, taken)
        head = repository.commit(tree, head, step.message, age_seconds(step.age))
    assert head
    repository.move_head(head)
    (origin / "built-from").write_text(use_case.stack_hash)


def commit_fault(repository: Repository, scenario: Scenario) -> str:
    head = repository.resolve()
    for commit in scenario.spec.inject.history:
        path = scenario.folder / commit.patch
        tree = repository.patched(head, read_patch(path), f"The patch {path}")
        head = repository.commit(tree, head, commit.message, age_seconds(commit.age))
    repository.move_head(head)
    return head


def _source_files(source: Path, repository: Repository) -> list[bytes]:
    if not (source / ".git").exists():
        return repository.files_in(source)
    # Only what is tracked, so that a developer's .env never reaches a responder.
    tracked = git("-c", "safe.directory=*", "ls-files", "-z", cwd=source).split(b"\0")
    paths = {name: source / os.fsdecode(name) for name in tracked if name}
    return [name for name, path in paths.items() if path.is_file() or path.is_symlink()]


def _under(name: bytes, paths: set[PurePosixPath]) -> bool:
    path = PurePosixPath(os.fsdecode(name))
    return not paths.isdisjoint((path, *path.parents))
