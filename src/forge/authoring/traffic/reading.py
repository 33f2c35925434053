"""A recording's file: an access log, a HAR file, or an OpenAPI document in place of either."""

import codecs
import gzip
import json
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path

import yaml

from forge.authoring.traffic import har, openapi
from forge.authoring.traffic.recording import LONGEST_TARGET, Recording, Request
from forge.behaviour.replaying.entries import ANONYMOUS
from forge.errors import BadInput
from forge.store import parsed, too_large
from forge.yaml_files import safe_load

LOG_LINE = re.compile(
    r'\[[^\[\]]++\] "(?:\x1b\[[\d;]*m)*+([A-Z]++) ((?:[^\s"\\]++|\\\S)++)[^"]*+" (\d{3})\b'
)
# Unpacked. A log is read in pieces, and a HAR file whole.
LOG_MB, HAR_MB = 1024, 256
PIECE_BYTES = 1 << 20
NOT_ASCII = re.compile(r"[^\0-\x7f]+")
OPENAPI = re.compile(rb"""(?m)^["']?(openapi|swagger)["']?:""")


def read(path: Path, writes: bool, host: str | None) -> Recording:
    recording = Recording(writes=writes)
    try:
        first = next(pieces := _pieces(path), b"").removeprefix(codecs.BOM_UTF8)
        if b"\0" in first[:8]:
            raise BadInput(
                f"{path} is not UTF-8 text (is it UTF-16, or packed?). Save it as UTF-8."
            )
        whole = (is_json := first.lstrip().startswith(b"{")) or OPENAPI.search(first)
        _require_size(path, limit := HAR_MB if whole else LOG_MB)
        pieces = _bounded(chain([first], pieces), path, limit)
        if whole:
            texts = codecs.iterdecode(pieces, "utf-8", "replace")
            _read_document(
                path, "".join(map(_escaped, texts) if is_json else texts), host, recording
            )
        else:
            _read_log(path, pieces, recording)
    except (OSError, EOFError, zlib.error) as error:
        raise BadInput(
            f"Cannot read {path}: {getattr(error, 'strerror', None) or error}."
        ) from None
    return recording


def _pieces(path: Path) -> Iterator[bytes]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
        while piece := file.read(PIECE_BYTES):
            yield piece


def _bounded(pieces: Iterable[bytes], path: Path, limit_mb: int) -> Iterator[bytes]:
    total = 0
    for piece in pieces:
        if (total := total + len(piece)) > limit_mb << 20:
            raise too_large(f"{path}, unpacked," if path.suffix == ".gz" else path, limit_mb)
        yield piece


def _require_size(path: Path, limit_mb: int) -> None:
    """Beforehand, since unpacking is far quicker than parsing. A pipe can be read only once."""
    if path.stat().st_size > limit_mb << 20:
        raise too_large(path, limit_mb)
    if path.suffix == ".gz" and path.is_file():
        sum(map(len, _bounded(_pieces(path), path, limit_mb)))


def _read_log(path: Path, pieces: Iterable[bytes], recording: Recording) -> None:
    rest, any_request = b"", False
    for piece in chain(pieces, [b"\n"]):
        *lines, rest = (rest + piece).replace(b"\r", b"\n").split(b"\n")
        # A request is at the start of its line, however long that is.
        rest, asked = rest[: 2 * LONGEST_TARGET], Counter[tuple[str, ...]]()
        for line, times in Counter(lines).items():
            if found := LOG_LINE.search(line.decode(errors="replace")):
                asked[found.groups()] += times
            elif line.strip():
                recording.left_out["were lines with no request"] += times
        for (method, target, status), times in asked.items():
            # Servers log a byte that is not printable as \xHH.
            plain = re.sub(r"\\x([0-9A-Fa-f]{2})", r"%\1", target.removesuffix("\x1b[0m"))
            user = ANONYMOUS if status in ("401", "403") else None
            recording.add(Request(method, plain, user=user), int(status), times)
            any_request = True
    if not any_request:
        raise BadInput(
            f"{path} is neither a HAR file nor an access log in the common or combined format, "
            'whose lines hold: [10/Oct/2026:13:55:36 +0000] "GET /path HTTP/1.1" 200'
        )


def _escaped(piece: str) -> str:
    """The same JSON in ASCII. One emoji would make every character of the file take four bytes."""
    return piece if piece.isascii() else NOT_ASCII.sub(lambda it: json.dumps(it[0])[1:-1], piece)


def _read_document(path: Path, text: str, host: str | None, recording: Recording) -> None:
    try:
        is_json = text.lstrip().startswith("{")
        document = (
            parsed(partial(json.loads, object_hook=har.lighter), text, path)
            if is_json
            else safe_load(text, path)
        )
        if "paths" not in document:
            return har.read(path, document["log"]["entries"], host, recording)
        recording.drawn = list(openapi.drawn(document))
    except json.JSONDecodeError as error:
        cause = "Logs in JSON are not read" if error.msg == "Extra data" else "Is it cut off?"
        raise BadInput(
            f"{path}, line {error.lineno}: no valid HAR file: {error.msg}. {cause}"
        ) from None
    except yaml.YAMLError as error:
        raise BadInput(f"{path} is no valid YAML: {error}") from None
    except (LookupError, TypeError, AttributeError, ValueError, OverflowError):
        raise BadInput(
            f"{path} is no HAR file, whose log.entries list requests, nor an OpenAPI document."
        ) from None
    return None
