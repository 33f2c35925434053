"""The project around a ledger: its root, its git repository, and the files that guards live in."""

import os
import re
import subprocess
from datetime import date
from pathlib import Path
from typing import NamedTuple

from forge.environment import inherited
from forge.errors import BadInput, CannotJudge
from forge.home import home
from forge.lessons.ledger.text import is_blank
from forge.store import read_json, require_version, write_atomic, write_json

STATE_VERSION = 1
DOCTRINE_FILES = ("FORGE-DOCTRINE.md", "AGENTS.md")
# git sets these for its hooks. Passed on, they would aim a scratch checkout at the user's own.
_REPOSITORY_VARIABLES = {
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_PREFIX",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
}


class GuardLocation(NamedTuple):
    """What a `guard` field points at: a file, a line of one, or a section of the doctrine."""

    path: str = ""
    line: int | None = None
    section: str = ""


def read_guard(value: str) -> GuardLocation | None:
    """None for `none`, `tbd` and anything else that names no place."""
    if found := re.fullmatch(r"doctrine:\s*(?:section[- ]?|§ ?)?(.*)", value, re.I):
        return GuardLocation(section=found[1]) if found[1] else None
    is_prose = " " in value and not re.search(r"/|\.\w", value)
    if is_blank(value) or value.lower() in ("none", "n/a") or "://" in value or is_prose:
        return None
    found = re.fullmatch(r"([^:]+)(?::([1-9]\d{0,8})(?:[-:]\d+)?|::.+)?", value)
    return found and GuardLocation(found[1].replace("\\", "/"), int(found[2]) if found[2] else None)


def guard_file(guard: GuardLocation, ledger: Path) -> Path | None:
    """The file that holds the guard, looked for from the root, beside the ledger and at home."""
    names = DOCTRINE_FILES if guard.section else (guard.path,)
    folders = root_of(ledger), ledger.parent, home()
    places = (folder / name for folder in folders for name in names)
    # Unlike Path.exists, this takes a name that is too long for an absent one.
    return next(filter(os.path.exists, places), None)


def repository_of(ledger: Path) -> Path | None:
    here = ledger.parent.resolve()
    return next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), None)


def root_of(ledger: Path) -> Path:
    """The repository that holds the ledger, else the ledger's own folder."""
    return repository_of(ledger) or ledger.parent.resolve()


def state_file(ledger: Path, name: str) -> Path:
    """It follows the ledger and not the home, because a nightly job may start anywhere."""
    return ledger.parent / ".forge" / f"{ledger.name}.{name}.json"


def recall(ledger: Path, name: str) -> date | None:
    """A day that the schedule keeps. It is no lesson, so a damaged file counts as none."""
    path = state_file(ledger, name)
    try:
        document = read_json(path)
        remembered = date.fromisoformat(document[name])
    except (BadInput, KeyError, TypeError, ValueError):
        return None
    require_version(document, "version", STATE_VERSION, path)
    return remembered


def remember(ledger: Path, name: str, day: date | None) -> None:
    path = state_file(ledger, name)
    if not (ignore := path.with_name(".gitignore")).exists():
        write_atomic(ignore, "*\n")
    write_json(path, {"version": STATE_VERSION, name: day and day.isoformat()})


def environment() -> dict[str, str]:
    return {k: v for k, v in inherited().items() if k not in _REPOSITORY_VARIABLES}


def git(folder: Path, *arguments: str, may_fail: bool = False) -> str:
    """What git prints. With `may_fail`, exit code 1 (its way to say "none") gives ''."""
    try:
        done = subprocess.run(
            ["git", *arguments],
            cwd=folder,
            env=environment(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
        )
    except FileNotFoundError:
        raise CannotJudge("git is not on PATH. Install it.") from None
    if done.returncode not in ((0, 1) if may_fail else (0,)):
        raise CannotJudge(f"git failed in {folder}: {os.fsdecode(done.stderr).strip()}")
    return os.fsdecode(done.stdout).removesuffix("\n")
