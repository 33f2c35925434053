"""The project around a ledger: its root, its git repository, and the files that guards live in."""

import os
import re
import subprocess
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import NamedTuple

from forge.environment import inherited
from forge.errors import BadInput, CannotJudge
from forge.home import home
from forge.lessons.ledger.text import is_blank
from forge.store import read_json, require_version, write_atomic, write_json

STATE_VERSION = 1
MAX_GUARD_BYTES = 50_000_000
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


def guard_text(value: str, ledger: Path) -> str | None:
    """What the guard in a `guard` field says; None where there is no such file or section."""
    guard = read_guard(value)
    path = guard and guard_file(guard, ledger)
    if not guard or not path or (ledger.exists() and path.samefile(ledger)):
        return None
    text = text_of(path)
    return _section(text, guard.section) if text and guard.section else text


def missing_guard(value: str, ledger: Path) -> str | None:
    """Why a `guard` field stands for nothing that could guard, if it does."""
    if not (guard := read_guard(value)):
        return f"its guard is {value!r}, which names no file"
    if not (path := guard_file(guard, ledger)):
        return f"its guard {value} does not exist"
    if guard_text(value, ledger):
        return None
    if guard.section:
        return f"its guard {value} does not exist: {path.name} has no such section"
    return f"its guard {value} is not a file that can guard"


def text_of(path: Path) -> str | None:
    with suppress(OSError):
        if path.is_file() and path.stat().st_size <= MAX_GUARD_BYTES:
            return path.read_text(encoding="utf-8-sig", errors="replace")
    return None


def _section(doctrine: str, name: str) -> str | None:
    """The text under the heading, or from the numbered clause on, that `name` stands for."""
    label = "[- ]".join(map(re.escape, re.split("[- ]", name)))
    start = re.search(
        rf"^(?:(#+) +|[-*] +|(?=[*\d§]))[*_]*(?:(?:section|clause)[- ]|§ ?)?{label}(?![\w]|\.\d)",
        doctrine,
        re.I | re.M,
    )
    if start is None:
        return None
    depth = len(start[1] or "######")
    end = re.compile(rf"^#{{1,{depth}}} ", re.M).search(doctrine, start.end())
    return doctrine[start.start() : end.start() if end else None]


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
