"""Requests from a HAR file or an access log, with nothing of the recorded users' logins."""

import codecs
import gzip
import json
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from forge.authoring.traffic.privacy import Secrets
from forge.errors import BadInput
from forge.store import parsed, too_large

READS = ("GET", "HEAD", "OPTIONS")
WRITES = ("POST", "PUT", "PATCH", "DELETE")
# Any other header may hold a key.
KEPT_HEADERS = ("accept", "accept-language", "content-type", "x-requested-with")
LOGOUT = re.compile(r"(?i)\b(log|sign)[_-]?(out|off)\b")
LOG_LINE = re.compile(
    r'\[[^\[\]]++\] "(?:\x1b\[[\d;]*m)*+([A-Z]++) ((?:[^\s"\\]++|\\\S)++)[^"]*+" (\d{3})\b'
)
# Unpacked. A log is read in pieces, and a HAR file whole.
LOG_MB, HAR_MB = 1024, 256
PIECE_BYTES = 1 << 20
MOST_DIFFERENT = 100_000
HELD_A_SECRET = "held a password or a key"
LONGEST_TARGET, LARGEST_BODY = 8 << 10, 256 << 10


@dataclass(frozen=True)
class Request:
    method: str
    target: str
    headers: tuple[tuple[str, str], ...] = ()
    body: str | None = None

    @property
    def writes(self) -> bool:
        return self.method in WRITES

    @property
    def route(self) -> str:
        """The same for requests that differ only in their ids and their queries."""
        parts = self.target.partition("?")[0].split("/")
        path = "/".join("*" if re.search(r"\d", it) else it for it in parts)
        return f"{self.method} {path}"


@dataclass
class Recording:
    # How often each was made, and the statuses that it got then.
    counts: Counter[Request] = field(default_factory=Counter)
    statuses: dict[Request, set[int]] = field(default_factory=dict)
    # How many were left out, by the reason.
    left_out: Counter[str] = field(default_factory=Counter)
    secrets: Secrets = field(default_factory=Secrets)
    writes: bool = False
    # Each request as it was recorded, with what is kept of it, or the reason why nothing is.
    _judged: dict[Request, Request | str] = field(default_factory=dict)

    def add(self, request: Request, status: int, times: int = 1) -> None:
        if isinstance(kept := self._judged.get(request) or self._judge(request), str):
            self.left_out[kept] += times
        else:
            self.counts[kept] += times
            self.statuses.setdefault(kept, set()).add(status)

    def _judge(self, request: Request) -> Request | str:
        if request.method not in (*READS, *WRITES) or not re.match(r"/(?![/\\])", request.target):
            return "asked for no path of the service"
        if request.writes and not self.writes:
            return "would write (--writes replays them)"
        if len(request.target) > LONGEST_TARGET:
            return f"had a URL of over {LONGEST_TARGET >> 10} kB"
        if len(request.body or "") > LARGEST_BODY:
            return f"had a body of over {LARGEST_BODY >> 10} kB"
        if len(self._judged) >= MOST_DIFFERENT:
            return f"came after the first {MOST_DIFFERENT:,} different ones"
        self._judged[request] = self._without_secrets(request)
        return self._judged[request]

    def _without_secrets(self, request: Request) -> Request | str:
        path, _, query = request.target.partition("#")[0].partition("?")
        path, secrets = re.sub(r"(?i);jsessionid=[^/]*", "", path), self.secrets
        if LOGOUT.search(path):
            return "would log out"
        if secrets.in_request(path) or (request.body and secrets.in_body(request.body)):
            return HELD_A_SECRET
        kept = "&".join(it for it in query.split("&") if it and not secrets.in_parameter(it))
        return replace(
            request,
            target=quote(path + f"?{kept}" * bool(kept), safe="%/:?&=@!$'()*+,;[]~"),
            headers=tuple(it for it in request.headers if not secrets.within(it[1])),
        )


def read(path: Path, writes: bool, host: str | None) -> Recording:
    recording = Recording(writes=writes)
    try:
        first = next(pieces := _pieces(path), b"").removeprefix(codecs.BOM_UTF8)
        if b"\0" in first[:8]:
            raise BadInput(
                f"{path} is not UTF-8 text (is it UTF-16, or packed?). Save it as UTF-8."
            )
        is_har = first.lstrip().startswith(b"{")
        _require_size(path, limit := HAR_MB if is_har else LOG_MB)
        pieces = _bounded(chain([first], pieces), path, limit)
        if is_har:
            _read_har(path, b"".join(pieces).decode(errors="replace"), host, recording)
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
            recording.add(Request(method, plain), int(status), times)
            any_request = True
    if not any_request:
        raise BadInput(
            f"{path} is neither a HAR file nor an access log in the common or combined format, "
            'whose lines hold: [10/Oct/2026:13:55:36 +0000] "GET /path HTTP/1.1" 200'
        )


def _read_har(path: Path, text: str, host: str | None, recording: Recording) -> None:
    try:
        entries = parsed(json.loads, text, path)["log"]["entries"]
        urls = [urlsplit(it["request"]["url"]) for it in entries]
        hosts = [
            it.netloc.rpartition("@")[2].lower() if it.scheme in ("http", "https") else ""
            for it in urls
        ]
        own = _own_host(path, Counter(filter(None, hosts)), host)
        for entry in entries:
            recording.secrets.learn(entry["request"])
        for entry, url, at in zip(entries, urls, hosts, strict=True):
            if at != own:
                recording.left_out[f"went to other hosts than {own} (--host picks one)"] += 1
                continue
            recording.add(
                _har_request(entry["request"], f"{url.path or '/'}?{url.query}"),
                int(entry.get("response", {}).get("status") or 0),
            )
    except json.JSONDecodeError as error:
        cause = "Logs in JSON are not read" if error.msg == "Extra data" else "Is it cut off?"
        raise BadInput(
            f"{path}, line {error.lineno}: no valid HAR file: {error.msg}. {cause}"
        ) from None
    except (KeyError, TypeError, AttributeError, ValueError, OverflowError):
        raise BadInput(
            f"{path} is JSON, and no HAR file: log.entries must list requests."
        ) from None


def _own_host(path: Path, hosts: Counter[str], asked: str | None) -> str:
    named = (
        it
        for it, _ in hosts.most_common()
        if not asked or asked.lower() in (it, it.rpartition(":")[0])
    )
    if not (own := next(named, None)):
        others = f" It has: {', '.join(hosts)}." * bool(hosts)
        raise BadInput(f"{path} holds no request{f' to {asked}' * bool(asked)}.{others}")
    return own


def _har_request(request: Mapping[str, Any], target: str) -> Request:
    sent = {it["name"].lower(): it["value"] for it in request.get("headers") or ()}
    posted = request.get("postData") or {}
    fields = [(it["name"], it.get("value", "")) for it in posted.get("params") or ()]
    if posted.get("mimeType"):
        sent.setdefault("content-type", posted["mimeType"])
    headers = tuple((it, sent[it]) for it in KEPT_HEADERS if sent.get(it, "\n").isprintable())
    return Request(
        request["method"].upper(), target, headers, posted.get("text") or urlencode(fields) or None
    )
