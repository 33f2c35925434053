"""The exchanges of a HAR file."""

import base64
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from forge.authoring.traffic.following import Following, Heard
from forge.authoring.traffic.recording import Recording
from forge.behaviour.exchange import Request
from forge.behaviour.probing.client import LARGEST_BODY
from forge.errors import BadInput

Part = Mapping[str, Any]
NOT_WHOLE = "had a body that the recording lacks a part of"
ENDLESS = "are streams, or never end"
ENCODED = re.compile(r"([\w.*~+!'()-]|%[\dA-Fa-f]{2})*", re.ASCII)


def lighter(part: dict[str, Any]) -> dict[str, Any]:
    """As a file is parsed: of each answer, only what is needed is kept."""
    if part.keys() >= {"startedDateTime", "request", "response"}:
        part["heard"] = _heard(part.pop("response") or {})
    return part


def read(path: Path, entries: Sequence[Part], host: str | None, recording: Recording) -> None:
    urls = [urlsplit(it["request"]["url"]) for it in entries]
    hosts = [
        it.netloc.rpartition("@")[2].lower() if it.scheme in ("http", "https") else ""
        for it in urls
    ]
    own = _own_host(path, Counter(filter(None, hosts)), host)
    sent = [(_headers(it["request"]), _cookies(it["request"], "cookie")) for it in entries]
    for url, (headers, cookies) in zip(urls, sent, strict=True):
        recording.secrets.learn([*headers.items(), *cookies.items(), *parse_qsl(url.query)])
    following = Following(recording, [it for it, at in zip(sent, hosts, strict=True) if at == own])
    for entry, url, at, (headers, cookies) in zip(entries, urls, hosts, sent, strict=True):
        heard, posted = (
            entry.get("heard") or _heard(entry.get("response") or {}),
            entry["request"].get("postData") or {},
        )
        if posted.get("mimeType"):
            headers.setdefault("content-type", posted["mimeType"])
        if at != own:
            recording.left_out[f"went to other hosts than {own} (--host picks one)"] += 1
        elif "event-stream" in heard.headers.get("content-type", "") or heard.status == 101:
            recording.left_out[ENDLESS] += 1
        elif (body := _body(posted, headers)) is None:
            recording.left_out[NOT_WHOLE] += 1
        else:
            target = f"{url.path or '/'}?{url.query}"
            request = Request(entry["request"]["method"].upper(), target, headers, body.encode())
            following.add(request, cookies, heard)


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


def _headers(message: Part) -> dict[str, str]:
    return {it["name"].lower(): it["value"] for it in message.get("headers") or ()}


def _cookies(message: Part, header: str) -> dict[str, str]:
    lines = (it["value"] for it in message.get("headers") or () if it["name"].lower() == header)
    parts = (
        line.split(";")[: None if header == "cookie" else 1]
        for own in lines
        for line in own.split("\n")
    )
    listed = {it["name"]: it["value"] for it in message.get("cookies") or ()}
    return listed | dict(it.strip().partition("=")[::2] for own in parts for it in own)


def _heard(response: Part) -> Heard:
    content, headers = response.get("content") or {}, _headers(response)
    headers.setdefault("content-type", content.get("mimeType") or "")
    headers.setdefault("location", response.get("redirectURL") or "")
    is_text = re.search("json|html|^$|text/plain", headers["content-type"])
    body = (content.get("text") or "")[:LARGEST_BODY].encode(errors="replace") if is_text else b""
    body = base64.b64decode(body) if content.get("encoding") == "base64" else body
    return Heard(int(response.get("status") or 0), headers, _cookies(response, "set-cookie"), body)


def _body(posted: Part, headers: dict[str, str]) -> str | None:
    """None where it cannot be sent as it was. Browsers leave files out, and what is not text."""
    params, stated = posted.get("params") or (), headers.get("content-length", "")
    length = int(stated) if stated.isdecimal() else None
    if "multipart" in headers.get("content-type", "") and not posted.get("text") and params:
        return _multipart(params, headers)
    if not (text := posted.get("text") or ""):
        pairs = [(it["name"], it.get("value", "")) for it in params]
        # Chrome lists them as they were sent, and Firefox decodes them.
        encoded = all(ENCODED.fullmatch(it) for pair in pairs for it in pair)
        decoded = urlencode(pairs)
        text = "&".join(map("=".join, pairs)) if encoded and len(decoded) != length else decoded
        length = None if pairs else length
    lost = re.search('[\ufffd\ud800-\udfff]|filename="[^"]+"(\r\n.+)*\r\n\r\n\r\n--', text)
    is_cut = not lost and len(text.encode()) < (length or 0)
    return (
        None if lost or is_cut or posted.get("encoding") or "content-encoding" in headers else text
    )


def _multipart(params: Sequence[Part], headers: dict[str, str]) -> str | None:
    if any(
        it.get("value") == "(binary)" or (it.get("fileName") and not it.get("value"))
        for it in params
    ):
        return None
    named = re.search(r'boundary="?([^";]+)', headers["content-type"])
    boundary, text = named[1] if named else "a-boundary-of-the-form", ""
    headers["content-type"] += f"; boundary={boundary}" * (not named)
    for it in params:
        file = f'; filename="{it["fileName"]}"' if it.get("fileName") else ""
        kind = f"Content-Type: {it['contentType']}\r\n" if it.get("contentType") else ""
        text += f'--{boundary}\r\nContent-Disposition: form-data; name="{it["name"]}"{file}\r\n'
        text += f"{kind}\r\n{it.get('value', '')}\r\n"
    return f"{text}--{boundary}--\r\n"
