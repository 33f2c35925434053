"""Where Forge keeps things, and the settings in forge.toml."""

import os
import shlex
import sys
from pathlib import Path
from typing import Any

from forge.errors import BadInput
from forge.store import read_toml


def home() -> Path:
    """FORGE_HOME, else the root of the enclosing git repository, else the current folder."""
    if chosen := os.environ.get("FORGE_HOME"):
        return Path(chosen).expanduser().resolve()
    here = Path.cwd()
    return next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), here)


def state() -> Path:
    """The folder for live state. It ignores itself, so it never shows in the user's git status."""
    folder = home() / ".forge"
    if not (folder / ".gitignore").exists():
        folder.mkdir(parents=True, exist_ok=True)
        (folder / ".gitignore").write_text("*\n")
    return folder


def runs() -> Path:
    return home() / "runs"


def cache() -> Path:
    """The folder for downloaded programs and built environments, which all homes share."""
    from platformdirs import user_cache_path

    return user_cache_path("incident-forge")


def command() -> str:
    """This Forge, for a shell that may have another PATH: cron's, git's or a second terminal's."""
    script = Path(sys.executable).with_name("forge")
    return shlex.join([str(script)] if script.exists() else [sys.executable, "-P", "-m", "forge"])


def shell_command(use_case: Path) -> str:
    """What opens a person's shell, from anywhere."""
    return f"FORGE_HOME={shlex.quote(str(home()))} {command()} agent {shlex.quote(str(use_case))}"


def place_of(folder: Path) -> list[str]:
    """How to store a folder's path, so that it is found whether or not it moves with the home."""
    return [os.path.relpath(folder, home()), str(folder)]


def find_again(place: list[str], holding: str) -> Path:
    """The folder at a stored place that still holds this file, or else the place as it was."""
    folders = [Path(os.path.normpath(home() / it)) for it in place]
    return next((it for it in folders if (it / holding).is_file()), folders[-1])


def settings(table: str) -> dict[str, Any]:
    """One table of forge.toml; empty where the file or the table is missing."""
    path = home() / "forge.toml"
    found = read_toml(path).get(table, {}) if path.exists() else {}
    if not isinstance(found, dict):
        raise BadInput(f"{path}: {table} must be a table. Write it as [{table}].")
    return found
