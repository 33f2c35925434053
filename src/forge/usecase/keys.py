"""The key under which a home keeps a use case's state. It stays when either folder moves."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from forge import home
from forge.errors import CannotJudge
from forge.store import locked, read_json, require_version, write_json

VERSION = 1
HEX = "[0-9a-f]" * 8


def known() -> dict[str, Path]:
    """The folder of each use case that has been used under this home, by its key."""
    # The first release kept no list, and left each drill's folder beside its stack.
    noted = home.state().glob(f"stacks/*-{HEX}/use-case")
    places = {it.parent.name: os.fsdecode(it.read_bytes()) for it in noted} | _stored()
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
    # As in the first release, so that what it stored for this folder is found.
    key = f"{folder.name}-{hashlib.sha256(bytes(folder)).hexdigest()[:8]}"
    if key in folders:
        return f"{folder.name}-{os.urandom(4).hex()}"
    stored = (it.name for kind in ("live", "stacks") for it in home.state().glob(f"{kind}/*-{HEX}"))
    left = {it for it in stored if not (it in folders and (folders[it] / "stack.toml").exists())}
    alike = [it for it in left if it[:-9] == folder.name or folder == home.home()]
    return alike[0] if key not in left and len(alike) == 1 and _may_have_moved() else key


def _may_have_moved() -> bool:
    """The first release noted a live use case's folder nowhere, but a review names its runs."""
    entries = (read_json(it) for it in home.state().glob("review/*.json"))
    return not any(f"{home.runs()}/" in it["report"] for it in entries)


def _file() -> Path:
    return home.state() / "use-cases.json"


def _stored() -> dict[str, str | list[str]]:
    if not _file().exists():
        return {}
    require_version(stored := read_json(_file()), "use_cases_version", VERSION, _file())
    return dict(stored["places"])
