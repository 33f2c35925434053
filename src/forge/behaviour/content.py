"""A body as plain values, whether it is JSON, a form, HTML, CSV or text."""

import csv
import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from html.parser import HTMLParser
from typing import Any
from urllib.parse import parse_qsl, urlencode

from forge.behaviour.exchange import Request

Place = tuple[str | int, ...]
FORM = "application/x-www-form-urlencoded"
TEXT = "the body"
DEEPEST = 30
VOID = {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "wbr"}
TELLING_ATTRIBUTES = ("href", "src", "action", "value", "content", "checked", "selected")


def is_page(body: bytes, headers: Mapping[str, str]) -> bool:
    """Many a framework calls all text HTML, JSON too."""
    marked_up = re.search("html|xml", headers.get("content-type", ""))
    return bool(marked_up) and body.lstrip()[:1] not in (b"{", b"[") and b"\0" not in body


def value_of(body: bytes, headers: Mapping[str, str]) -> Any:
    kind, text = headers.get("content-type", ""), body.decode(errors="replace")
    if is_page(body, headers):
        return Page.of(body).texts
    with suppress(ValueError, RecursionError):
        return json.loads(text, parse_constant=str)
    if FORM in kind:
        return dict(parse_qsl(text, keep_blank_values=True))
    if "\0" in text:
        return f"{len(body)} bytes with the hash {hashlib.sha256(body).hexdigest()[:12]}"
    if "csv" in kind:
        with suppress(csv.Error):
            return [dict(row) for row in csv.DictReader(text.splitlines(), restkey="more")]
    lines: dict[str, list[str]] = {}
    for line in text.splitlines():
        # By its first word where that is a label, so that one line's noise hides no other.
        label = re.match(r"[A-Za-z_]+(?=[:={])", line)
        lines.setdefault(label[0] if label else "text", []).append(line)
    return lines


def fields_of(request: Request) -> Any:
    """None, unless its body is JSON, a form, or text, which is one field."""
    if FORM in request.headers.get("content-type", ""):
        return value_of(request.body, request.headers)
    with suppress(ValueError, RecursionError):
        return json.loads(request.body)
    is_text = request.body and request.headers.get("content-type", "").startswith("text/")
    return {TEXT: request.body.decode(errors="replace")} if is_text else None


def with_fields(request: Request, fields: Any) -> Request:
    if FORM in request.headers.get("content-type", ""):
        return request._replace(body=urlencode(fields).encode())
    if isinstance(own := fields_of(request), dict) and TEXT in own:
        return request._replace(body=fields.get(TEXT, "").encode())
    headers = {**request.headers, "content-type": "application/json"}
    return request._replace(headers=headers, body=json.dumps(fields).encode())


def leaves(value: Any, place: Place = ()) -> Iterator[tuple[Place, Any]]:
    if isinstance(value, dict | list) and len(place) < DEEPEST:
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, (*place, key))
    elif not isinstance(value, dict | list):
        yield place, value


def named(place: Place) -> str:
    return "".join("[]" if isinstance(it, int) else f".{it}" for it in place).lstrip(".")


@dataclass
class Form:
    method: str
    action: str
    # None for one that a user fills in.
    fields: dict[str, str | None] = field(default_factory=dict)


class Page(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        # By the innermost elements that they stand in.
        self.texts: dict[str, list[str]] = {}
        self.links: list[str] = []
        self.forms: list[Form] = []
        self._open: list[tuple[str, str]] = []

    @classmethod
    def of(cls, body: bytes) -> "Page":
        page = cls()
        with suppress(AssertionError):
            page.feed(body.decode(errors="replace"))
            page.close()
        return page

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {name: it or "" for name, it in attrs}
        mark = given.get("name") or given.get("class", "").partition(" ")[0]
        self._open.append((tag, f"{tag}.{mark}" if mark.replace("-", "_").isidentifier() else tag))
        for name in filter(given.__contains__, TELLING_ATTRIBUTES):
            self._keep(given[name], f" {name}")
        if tag == "a" and "href" in given:
            self.links.append(given["href"])
        elif tag == "form":
            self.forms.append(Form(given.get("method", "get").upper(), given.get("action", "")))
        elif "name" in given and any(it == "form" for it, _ in self._open[-DEEPEST:-1]):
            self.forms[-1].fields[given["name"]] = given.get("value") or None
        if tag in VOID:
            self._open.pop()

    def handle_endtag(self, tag: str) -> None:
        for depth, (opened, _) in enumerate(reversed(self._open[-DEEPEST:]), 1):
            if opened == tag:
                del self._open[-depth:]
                break

    def handle_data(self, data: str) -> None:
        unseen = self._open and self._open[-1][0] == "style"
        if not unseen and (text := " ".join(data.split())):
            self._keep(text)

    def _keep(self, text: str, attribute: str = "") -> None:
        place = " > ".join(name for _, name in self._open[-3:]) or "text"
        self.texts.setdefault(place + attribute, []).append(text)
