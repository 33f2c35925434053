"""What responders did, kept in the run's folder whether or not it was submitted."""

import mmap
import os
import re
import shutil
from contextlib import suppress
from itertools import count
from pathlib import Path

from forge import home
from forge.agents.work_area import BY_A_PERSON, SUBMISSION, WORKSPACE, read_submission
from forge.errors import ForgeError
from forge.incident.progress import Progress
from forge.incident.run import Run
from forge.masking import MARK, Masker
from forge.stack.disk import entries_under
from forge.stack.git.command import git
from forge.stack.git.repository import Repository
from forge.stack.git.snapshot import snapshot
from forge.stack.layout import remove
from forge.store import write_atomic

DIFF, ANALYSIS, BRIEF = "diff.patch", "rca.md", "brief.md"
ADVICE, EXECUTOR = "advice.md", "executor.json"
GIT_SETTINGS = ("config", "hooks", "commondir")
# A person's files, by where the work area has them and where they are kept.
PERSONAL = {WORKSPACE: "app", "scratch/home": "home", "scratch/tmp": "tmp"}
PERSONAL |= {"scratch/var-tmp": "var-tmp", SUBMISSION: SUBMISSION}


def holds_a_secret(repository: Repository, base: str, tree: str, masker: Masker) -> bool:
    lines = repository.diff(base, tree, "--text").split(b"\n")
    added = b"\n".join(line for line in lines if line.startswith(b"+"))
    return masker.raw(added) != added


def write_change(
    run: Run, repository: Repository, base: str, tree: str, rca: str, masker: Masker
) -> None:
    # A binary patch is compressed, which would hide a secret from the masker.
    form = "--text" if holds_a_secret(repository, base, tree, masker) else "--binary"
    write_atomic(run.folder / DIFF, masker.raw(repository.diff(base, tree, form)))
    write_atomic(run.folder / ANALYSIS, masker(rca))


def set_attempt_aside(run: Run, number: int) -> None:
    """Before the next attempt writes over its files."""
    for name in (BRIEF, DIFF, ANALYSIS):
        if (run.folder / name).exists():
            write_atomic(run.folder / f"attempts/{number}" / name, (run.folder / name).read_bytes())


def keep_unsubmitted(
    run: Run, area: Path, repository: Repository, base: str, masker: Masker
) -> None:
    """As the run's diff: a submission that nobody graded, or else the workspace as it is."""
    # Whatever state a responder left it in, the run must still end.
    with suppress(ForgeError, OSError):
        if waiting := read_submission(area):
            write_change(run, repository, base, waiting.tree, waiting.rca, masker)
        elif (area / WORKSPACE).exists():
            tree, _ = snapshot(repository, area / WORKSPACE, base, all_or_nothing=False)
            write_change(run, repository, base, tree, "", masker)


def put_away(run: Run, area: Path, masker: Masker, progress: Progress) -> None:
    """Remove a work area. All of a person's files move to the run's folder."""
    if (area / BY_A_PERSON).exists():
        progress.warn(f"The work done in the shell is kept in {_keep_personal(run, area, masker)}.")
    remove(area)


def _keep_personal(run: Run, area: Path, masker: Masker) -> Path:
    # First to where nothing removes it, by a rename that needs no room and cannot half succeed.
    held = area.rename(_unused(home.state() / f"work-{run.id}"))
    for entry in [*entries_under(held)][::-1]:
        with suppress(OSError, ForgeError):
            if entry.name == ".git":
                _disarm(Path(entry.path), masker)
            elif entry.is_file(follow_symlinks=False):
                _mask_known_secrets(Path(entry.path), masker)
    try:
        (kept := _unused(run.folder / "work")).mkdir()
        for name, shown in PERSONAL.items():
            if (held / name).exists():
                shutil.move(held / name, kept / shown)
    except (OSError, RecursionError):
        return held
    remove(held)
    return kept


def _disarm(repository: Path, masker: Masker) -> None:
    """Or a mere `git status` there would run what was set up inside the sandbox."""
    is_folder = repository.is_dir() and not repository.is_symlink()
    for path in [repository / it for it in GIT_SETTINGS] if is_folder else [repository]:
        if os.path.lexists(path):
            path.rename(_unused(path.with_name(f"{path.name}.kept")))
    if is_folder and masker.spellings:
        stored = git("--git-dir", repository, "cat-file", "--batch-all-objects", "--batch")
        # Git's objects cannot be masked, so their text takes their place.
        if any(os.fsencode(it) in stored for it in masker.spellings):
            log = git(
                "--git-dir", repository, "log", "--all", "--reflog", "--text", "--patch", "-m"
            )
            write_atomic(_unused(repository.with_name("history.patch")), masker.raw(log))
            remove(repository)


def _mask_known_secrets(path: Path, masker: Masker) -> None:
    """What only looks like a secret stays, since no other copy of the file is left."""
    if not (masker.spellings and path.stat().st_size):
        return
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
        if found := [it for it in map(os.fsencode, masker.spellings) if content.find(it) >= 0]:
            longest_first = map(re.escape, sorted(found, key=len, reverse=True))
            write_atomic(path, re.sub(b"|".join(longest_first), MARK.encode(), content))


def _unused(path: Path) -> Path:
    names = (path.with_name(f"{path.name}-{number}") if number > 1 else path for number in count(1))
    return next(it for it in names if not it.exists())
