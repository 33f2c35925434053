"""Requests from a HAR file or an access log, with nothing of the recorded users' logins."""

import gzip
import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, quote, unquote_plus, urlencode, urlsplit

from forge.errors import BadInput

READS = ("GET", "HEAD", "OPTIONS")
WRITES = ("POST", "PUT", "PATCH", "DELETE")
# Any other header may hold a key.
KEPT_HEADERS = ("accept", "accept-language", "content-type", "x-requested-with")
SECRET_NAME = re.compile(
    r"(?i)key|sid|sig|jwt|otp|pwd|pass|auth|(.*[^a-z])?(auth(orization)?|sig)"
    r"|.*(token|secret|passw(or)?d|signature|credentials?|session_?id|sessid|csrf|xsrf).*|session"
    r"|.*(api|access|private|auth|app|client|license|subscription)[_-]?key.*"
)
SECRET_VALUE = re.compile(r"eyJ[\w-]{8,}\.[\w-]{8,}\.|(?i:bearer)[ +]")
LOGOUT = re.compile(r"(?i)\b(log|sign)[_-]?(out|off)\b")
LOG_LINE = re.compile(r'\[[^\]]+\] "(?:\x1b\[[\d;]*m)*([A-Z]+) (\S+)[^"]*" (\d{3})\b')
LARGEST_BODY = 256 * 1024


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
        path = re.sub(r"[^/]*\d[^/]*", "*", self.target.partition("?")[0])
        return f"{self.method} {path}"


@dataclass
class Recording:
    # How often each was made, and the statuses that it got then.
    counts: Counter[Request] = field(default_factory=Counter)
    statuses: dict[Request, set[int]] = field(default_factory=dict)
    # How many were left out, by the reason.
    left_out: Counter[str] = field(default_factory=Counter)

    def add(self, request: Request, status: int, writes: bool) -> None:
        if request.method not in (*READS, *WRITES) or not re.match(r"/(?![/\\])", request.target):
            self.left_out["asked for no path of the service"] += 1
        elif request.writes and not writes:
            self.left_out["would write (--writes replays them)"] += 1
        elif LOGOUT.search(path := request.target.partition("?")[0]):
            self.left_out["would log out"] += 1
        elif SECRET_VALUE.search(path) or _holds_secret(request.body or ""):
            self.left_out["held a password or a key"] += 1
        elif len(request.body or "") > LARGEST_BODY:
            self.left_out[f"had a body of over {LARGEST_BODY >> 10} kB"] += 1
        else:
            self.counts[request] += 1
            self.statuses.setdefault(request, set()).add(status)


def read(path: Path, writes: bool, host: str | None) -> Recording:
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
            content = file.read()
    except (OSError, EOFError) as error:
        raise BadInput(
            f"Cannot read {path}: {getattr(error, 'strerror', None) or error}."
        ) from None
    if b"\0" in content[:8]:
        raise BadInput(f"{path} is not UTF-8 text (is it UTF-16, or packed?). Save it as UTF-8.")
    text, recording = content.decode("utf-8-sig", errors="replace"), Recording()
    is_har = text.lstrip().startswith("{")
    for request, status in (
        _of_har(path, text, host, recording) if is_har else _of_log(path, text, recording)
    ):
        recording.add(request, status, writes)
    return recording


def _of_log(path: Path, text: str, recording: Recording) -> Iterator[tuple[Request, int]]:
    lines = [LOG_LINE.search(line) for line in re.split(r"[\r\n]", text) if line.strip()]
    if not any(lines):
        raise BadInput(
            f"{path} is neither a HAR file nor an access log in the common or combined format, "
            'whose lines hold: [10/Oct/2026:13:55:36 +0000] "GET /path HTTP/1.1" 200'
        )
    recording.left_out["were lines with no request"] += lines.count(None)
    for method, target, status in (it.groups() for it in lines if it):
        # Servers log a byte that is not printable as \xHH.
        plain = re.sub(r"\\x([0-9A-Fa-f]{2})", r"%\1", target.removesuffix("\x1b[0m"))
        yield Request(method, _without_secrets(plain)), int(status)


def _of_har(
    path: Path, text: str, host: str | None, recording: Recording
) -> Iterator[tuple[Request, int]]:
    try:
        entries = json.loads(text)["log"]["entries"]
        urls = [urlsplit(it["request"]["url"]) for it in entries]
        hosts = [
            it.netloc.rpartition("@")[2].lower() if it.scheme in ("http", "https") else ""
            for it in urls
        ]
        own = _own_host(path, Counter(filter(None, hosts)), host)
        for entry, url, at in zip(entries, urls, hosts, strict=True):
            if at != own:
                recording.left_out[f"went to other hosts than {own} (--host picks one)"] += 1
                continue
            target = _without_secrets(f"{url.path or '/'}?{url.query}")
            yield (
                _har_request(entry["request"], target),
                int(entry.get("response", {}).get("status") or 0),
            )
    except json.JSONDecodeError as error:
        cause = "Logs in JSON are not read" if error.msg == "Extra data" else "Is it cut off?"
        raise BadInput(
            f"{path}, line {error.lineno}: no valid HAR file: {error.msg}. {cause}"
        ) from None
    except (KeyError, TypeError, AttributeError, ValueError):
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


def _without_secrets(target: str) -> str:
    path, _, query = target.partition("#")[0].partition("?")
    pairs = (
        it
        for it in query.split("&")
        if it and not _is_secret(*map(unquote_plus, it.partition("=")[::2]))
    )
    kept = "&".join(pairs)
    path = re.sub(r"(?i);jsessionid=[^/]*", "", path)
    return quote(path + f"?{kept}" * bool(kept), safe="%/:?&=@!$'()*+,;[]~")


def _is_secret(name: str, value: str) -> bool:
    return bool(SECRET_NAME.fullmatch(name) or SECRET_VALUE.search(value))


def _holds_secret(body: str) -> bool:
    # In JSON, in a multipart form, and in a plain one.
    names = [*re.findall(r'"([^"]+)"\s*:', body), *re.findall(r'\bname="([^"]+)"', body)]
    names += (name for name, _ in parse_qsl(body) if re.fullmatch(r"[\w.\[\]-]+", name))
    # A store of keys and values has no secret in its "key".
    named = any(SECRET_NAME.fullmatch(it) for it in names if it != "key")
    return named or bool(SECRET_VALUE.search(body))
