"""Files that survive a crash and a second writer: lock, write aside, rename."""

import io
import json
import os
import re
import shutil
import stat
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from forge.errors import BadInput, CannotJudge

LOCK_WAIT_SECONDS = 120
# For a kind of file with no lower limit of its own.
FILE_MB = 256
DEEPEST = 100
# tomllib's time and memory grow with the square of a key's length, so it is measured beforehand.
KEY_PARTS = 32
_KEY_PART = r"""[ \t]*+(?:[\w-]++|"(?:\\.|[^"\\\n])*+"|'[^'\n]*+')[ \t]*+"""
LONG_KEY = rf"(?m)(?:^|[\[{{,])(?:{_KEY_PART}\.){{{KEY_PARTS}}}"


class LaterVersion(BadInput):
    pass


def read_bytes(path: Path, limit_mb: int = FILE_MB) -> bytes:
    try:
        # An ordinary open would wait for ever on a pipe that nothing writes to.
        with open(path, "rb", opener=lambda it, how: os.open(it, how | os.O_NONBLOCK)) as file:
            os.set_blocking(file.fileno(), True)
            if (status := os.fstat(file.fileno())).st_size > limit_mb << 20:
                raise too_large(path, limit_mb)
            content = read_stream(file, path, limit_mb)
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.") from None
    if not content and stat.S_ISFIFO(status.st_mode):
        raise BadInput(f"Cannot read {path}: it is a pipe, and nothing is written to it.")
    return content


def read_stream(stream: BinaryIO, source: object, limit_mb: int) -> bytes:
    """In pieces, since a pipe has no size and one long read would reserve the whole limit."""
    content = io.BytesIO()
    while piece := stream.read(1 << 16):
        if content.tell() + len(piece) > limit_mb << 20:
            raise too_large(source, limit_mb)
        content.write(piece)
    return content.getvalue()


def too_large(source: object, limit_mb: int) -> BadInput:
    return BadInput(f"{source} is larger than {limit_mb} MB, the limit for such a file.")


def too_deep(source: object) -> BadInput:
    return BadInput(f"{source} is nested more than {DEEPEST} deep, which is the limit.")


def read_text(path: Path, limit_mb: int = FILE_MB) -> str:
    """Read a file that a user wrote: UTF-8, with or without a BOM, with any line endings."""
    try:
        return io.TextIOWrapper(io.BytesIO(read_bytes(path, limit_mb)), "utf-8-sig").read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{path}, line {line}: not UTF-8. Save the file as UTF-8.") from None


def parsed(parse: Callable[[str], Any], text: str, source: object) -> Any:
    """What `parse` makes of a text, unless it nests too deep. `source` names it in the refusal."""
    too_long = f"{source} holds a number of more than 308 digits, which is the limit."
    try:
        document = parse(text)
    except RecursionError:
        raise too_deep(source) from None
    except ValueError as error:
        # Python's own bound on digits, which parsers do not turn into an error of theirs.
        if "integer string conversion" in str(error):
            raise BadInput(too_long) from None
        raise
    nests: list[Any] = [[document]]
    for _ in range(DEEPEST + 1):
        # By identity, since YAML's aliases can name one value any number of times.
        inner = {}
        for nest in nests:
            for it in nest.values() if isinstance(nest, dict) else nest:
                if isinstance(it, (dict, list, tuple)):
                    inner[id(it)] = it
                elif type(it) is int and abs(it) >= 1e308:
                    raise BadInput(too_long)
        if not (nests := list(inner.values())):
            return document
    raise too_deep(source)


def read_toml(path: Path, limit_mb: int = 1) -> dict[str, Any]:
    return parse_toml(read_text(path, limit_mb), path)


def parse_toml(text: str, source: object) -> dict[str, Any]:
    import tomllib

    if long_key := re.search(LONG_KEY, text):
        line = text.count("\n", 0, long_key.start()) + 1
        raise BadInput(
            f"{source}, line {line}: a key is nested more than {KEY_PARTS} deep, "
            "which is the limit."
        )
    try:
        return dict(parsed(tomllib.loads, text, source))
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{source} is not valid TOML: {error}.{unseen(text)}") from None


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
    # A rename would put a file in the place of /dev/null, or of a pipe.
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise BadInput(f"Cannot write {path}: it is a device or a pipe. Name a file.")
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
