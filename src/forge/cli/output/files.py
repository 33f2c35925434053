"""Where an option such as `--out` puts one file, which never replaces what Forge did not write."""

import hashlib
import re
from contextlib import suppress
from itertools import count
from pathlib import Path

from forge import home
from forge.errors import BadInput
from forge.store import read_bytes, write_atomic

SEAL = re.compile(rb"<!-- Written by Forge: (\w{64}) -->\n")


def output_file(typed: str, usual_name: str) -> Path:
    """A folder gets a file of the usual name. A slash at the end names a new folder."""
    path = Path(typed).expanduser()
    if typed.endswith(("/", "/.")) or path.is_dir():
        return usual_file(path / usual_name)
    if not _is_free(path):
        raise BadInput(
            f"{path} exists, and is not as Forge wrote it. Name another file, or remove that one."
        )
    return path


def usual_file(path: Path) -> Path:
    """Where Forge chose the name, a file of the user's only makes it take the next."""
    later = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
    return path if _is_free(path) else next(filter(_is_free, later))


def write_output(path: Path, text: str) -> None:
    """Markup holds its own digest, so it is known anywhere. CSV cannot, so the cache notes it."""
    content = text.encode()
    if content.startswith((b"<!doctype", b"<?xml")):
        seal = f"\n<!-- Written by Forge: {_digest(content)} -->\n"
        write_atomic(path, content.replace(b"\n", seal.encode(), 1))
        return
    write_atomic(path, content)
    with suppress(OSError):
        (note := _note_of(content)).parent.mkdir(parents=True, exist_ok=True)
        note.touch()


def _is_free(path: Path) -> bool:
    if not path.exists():
        return True
    with suppress(BadInput):
        if path.is_file():
            content = read_bytes(path)
            if seal := SEAL.search(content, 0, 200):
                return seal[1].decode() == _digest(content.replace(seal[0], b"", 1))
            return not content or _note_of(content).exists()
    return False


def _note_of(content: bytes) -> Path:
    return home.cache() / "exports" / _digest(content)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
