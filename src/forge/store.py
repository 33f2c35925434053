"""Files that survive a crash and a second writer: lock, write aside, rename."""

import io
import json
import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from forge.errors import BadInput, CannotJudge

LOCK_WAIT_SECONDS = 120
# For a kind of file with no lower limit of its own.
FILE_MB = 256
DEEPEST = 100


class LaterVersion(BadInput):
    pass


def read_bytes(path: Path, limit_mb: int = FILE_MB) -> bytes:
    try:
        with path.open("rb") as file:
            # A pipe or a device has no size, so the read is bounded as well.
            too_long = os.fstat(file.fileno()).st_size > limit_mb << 20
            content = b"" if too_long else file.read((limit_mb << 20) + 1)
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.") from None
    if too_long or len(content) > limit_mb << 20:
        raise BadInput(f"{path} is larger than {limit_mb} MB, the limit for such a file.")
    return content


def read_text(path: Path, limit_mb: int = FILE_MB) -> str:
    """Read a file that a user wrote: UTF-8, with or without a BOM, with any line endings."""
    try:
        return io.TextIOWrapper(io.BytesIO(read_bytes(path, limit_mb)), "utf-8-sig").read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{path}, line {line}: not UTF-8. Save the file as UTF-8.") from None


def parsed(parse: Callable[[str], Any], text: str, source: object) -> Any:
    """What `parse` makes of a text, unless it nests too deep. `source` names it in the refusal."""
    too_deep = BadInput(f"{source} is nested more than {DEEPEST} deep, which is the limit.")
    try:
        document = parse(text)
    except RecursionError:
        raise too_deep from None
    level = [document]
    for _ in range(DEEPEST + 1):
        # By identity, since YAML's aliases can name one value any number of times.
        nests = {id(it): it for it in level if isinstance(it, dict | list)}.values()
        if not nests:
            return document
        level = [part for it in nests for part in (it.values() if isinstance(it, dict) else it)]
    raise too_deep


def read_toml(path: Path, limit_mb: int = 1) -> dict[str, Any]:
    import tomllib

    text = read_text(path, limit_mb)
    try:
        return dict(parsed(tomllib.loads, text, path))
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{path} is not valid TOML: {error}.{unseen(text)}") from None


def unseen(text: str) -> str:
    """For a syntax error: the cause that a reader cannot see, as pasted text often has."""
    before, found, _ = text.partition("\N{NO-BREAK SPACE}")
    line = before.count("\n") + 1
    return f" Line {line} holds a no-break space; type a plain one." if found else ""


def read_json(path: Path, limit_mb: int = FILE_MB) -> Any:
    try:
        return parsed(json.loads, read_text(path, limit_mb), path)
    except json.JSONDecodeError as error:
        raise BadInput(f"{path}, line {error.lineno}: not valid JSON: {error.msg}.") from None


def well_formed(document: Any) -> Any:
    """JSON can spell half of a surrogate pair, which no file or request can then hold."""
    return json.loads(json.dumps(document, ensure_ascii=False).encode(errors="replace"))


def require_version(document: Mapping[str, Any], key: str, known: int, path: Path) -> None:
    """Refuse a stored document that has no version, or one from a later Forge."""
    version = document.get(key) if isinstance(document, Mapping) else None
    if not isinstance(version, int):
        raise BadInput(f"{path} has no {key}, so Forge did not write it.")
    if version > known:
        raise LaterVersion(
            f"{path} has {key} {version}, and this Forge reads up to {known}. Upgrade Forge."
        )


def write_atomic(path: Path, content: bytes | str) -> None:
    """Replace a file whole or not at all, keeping its mode and any symlink that leads to it."""
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    aside = target.with_name(f".{target.name}.{os.urandom(4).hex()}.tmp")
    try:
        with aside.open("xb") as file:
            if target.exists():
                shutil.copymode(target, aside)
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        aside.replace(target)
    except OSError as error:
        raise CannotJudge(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        aside.unlink(missing_ok=True)


def write_json(path: Path, document: Any) -> None:
    write_atomic(path, json.dumps(document, indent=2) + "\n")


@contextmanager
def locked(path: Path, wait_seconds: float = LOCK_WAIT_SECONDS) -> Iterator[None]:
    """Keep other processes and threads from changing `path` between a read and a write."""
    from filelock import FileLock, Timeout

    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(target.with_name(f".{target.name}.lock"))
    try:
        lock.acquire(timeout=wait_seconds, poll_interval=0.01)
    except Timeout:
        raise CannotJudge(f"Another process has held {path} for {wait_seconds:g} s.") from None
    try:
        yield
    finally:
        lock.release()
