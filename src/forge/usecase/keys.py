"""The key under which a home keeps a use case's state. It stays when either folder moves."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from forge import home, upgrade
from forge.errors import CannotJudge
from forge.store import locked, read_json, require_version, write_json

VERSION = 1


def known() -> dict[str, Path]:
    """The folder of each use case that has been used under this home, by its key."""
    places = upgrade.unlisted_use_cases() | _stored()
    return {key: home.find_again(place, "stack.toml") for key, place in places.items()}


def key_of(folder: Path) -> str:
    key, place = _find(folder), home.place_of(folder)
    if _stored().get(key) != place:
        # A home that cannot be written can still be read.
        with suppress(OSError, CannotJudge), locked(_file()):
            places = _stored() | {(key := _find(folder)): place}
            write_json(_file(), {"use_cases_version": VERSION, "places": places})
    return key


def _find(folder: Path) -> str:
    folders = known()
    if key := next((key for key, it in folders.items() if it == folder), None):
        return key
    key = f"{folder.name}-{hashlib.sha256(bytes(folder)).hexdigest()[:8]}"
    if key in folders:
        return f"{folder.name}-{os.urandom(4).hex()}"
    return upgrade.key_before_a_move(folder, key, folders) or key


def _file() -> Path:
    return home.state() / "use-cases.json"


def _stored() -> dict[str, list[str]]:
    if not _file().exists():
        return {}
    require_version(stored := read_json(_file()), "use_cases_version", VERSION, _file())
    return dict(stored["places"])
