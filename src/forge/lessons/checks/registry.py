"""eval.json: which checks run, and how severe each one's findings are."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from forge.errors import BadInput
from forge.home import home
from forge.lessons.ledger.markdown import newline_of
from forge.lessons.project import root_of
from forge.store import read_json, read_text, require_version, write_atomic

VERSION = 1
SETTINGS_MB = 4
SCHEMA = "lessons-md-schema-conformance"
ORPHANS = "lessons-orphan-recurrence"
LINKS = "lessons-guard-links"
BUILT_IN = (SCHEMA, ORPHANS, LINKS)
SEVERITIES = ("warning", "error")
DEFAULT: dict[str, Any] = {
    "version": VERSION,
    "checks": [{"id": id, "severity": "warning"} for id in BUILT_IN],
}


@dataclass(frozen=True)
class Check:
    id: str
    severity: str = "warning"
    command: str | list[str] | None = None
    timeout_seconds: float = 300
    description: str = ""


def registry_path(ledger: Path) -> Path:
    """The nearest eval.json: beside the ledger, at the root, or in a home that holds it."""
    root = root_of(ledger)
    folders = [ledger.parent, root, *({home()} & set(root.parents))]
    return next((f for f in folders if (f / "eval.json").exists()), root) / "eval.json"


def registered(path: Path) -> list[Check]:
    document = read_json(path, SETTINGS_MB) if path.exists() else DEFAULT
    if isinstance(document, dict) and "version" in document:
        if type(document["version"]) is not int:
            found = json.dumps(document["version"])
            raise BadInput(f'{path}: version is {found}. Write "version": {VERSION}.')
        require_version(document, "version", VERSION, path)
    if not isinstance(document, dict) or not isinstance(document.get("checks"), list):
        example = json.dumps({"checks": [{"id": ORPHANS, "severity": "warning"}]})
        raise BadInput(f'{path} needs a list named "checks", as in {example}.')
    _refuse_unknown(document, ("version", "checks", "description", "$schema"), str(path))
    checks = [_check(item, f"{path}, check {n}") for n, item in enumerate(document["checks"], 1)]
    if twice := _repeated(check.id for check in checks):
        raise BadInput(f"{path} registers {twice} twice. Keep one.")
    return checks


def _check(item: Any, where: str) -> Check:
    if not isinstance(item, dict):
        raise BadInput(f'{where}: write an object with an "id" and a "severity".')
    _refuse_unknown(item, tuple(Check.__dataclass_fields__), where)
    if not isinstance(item.get("id"), str) or not item["id"].strip():
        raise BadInput(f'{where} needs an "id".')
    check = Check(**item)
    check = replace(check, severity=str(check.severity).strip().lower())
    if check.severity not in SEVERITIES:
        raise BadInput(f'{where}: severity is {check.severity!r}. Use "warning" or "error".')
    if type(check.timeout_seconds) not in (int, float) or not 0 < check.timeout_seconds < 1e6:
        raise BadInput(f"{where}: timeout_seconds must be a positive number, under a million.")
    if check.id in BUILT_IN:
        if check.command is not None:
            raise BadInput(f"{where}: {check.id} is built in. Give your command another id.")
        return check
    words = check.command if isinstance(check.command, list) else [check.command]
    if not words or not all(isinstance(word, str) for word in words) or not str(words[0]).strip():
        close = get_close_matches(check.id, BUILT_IN, 1)
        hint = f" Did you mean {close[0]}?" if close else ""
        raise BadInput(
            f'{where}: {check.id} is not built in, so it needs a "command": a string or a list '
            f"of strings.{hint}"
        )
    return check


def _refuse_unknown(table: dict[str, Any], known: tuple[str, ...], where: str) -> None:
    for key in table:
        if key not in known:
            close = get_close_matches(key, known, 1, 0.5)
            hint = f'Did you mean "{close[0]}"?' if close else f"The keys are {', '.join(known)}."
            raise BadInput(f'{where}: unknown key "{key}". {hint}')


def raise_to_error(path: Path, id: str) -> None:
    document = read_to_rewrite(path) if path.exists() else DEFAULT
    checks = [c | {"severity": "error"} if c["id"] == id else c for c in document["checks"]]
    rewrite_json(path, document | {"checks": checks})


def _repeated(names: Iterable[str]) -> str | None:
    return next((name for name, count in Counter(names).items() if count > 1), None)


def read_to_rewrite(path: Path) -> Any:
    """Of two keys with one name a parser keeps the last, so a rewrite would lose the first."""

    def refuse_repeats(pairs: list[tuple[str, Any]]) -> None:
        if twice := _repeated(key for key, _ in pairs):
            raise BadInput(f'{path} has "{twice}" twice in one object. Join the two.')

    document = read_json(path, SETTINGS_MB)
    json.loads(read_text(path, SETTINGS_MB), object_pairs_hook=refuse_repeats)
    return document


def rewrite_json(path: Path, document: Any) -> None:
    """Write a user's JSON file back with the indentation and the line endings that it had."""
    old = path.read_bytes().decode() if path.exists() else ""
    indent = re.search(r"^[ \t]+(?=\S)", old, re.M)
    text = json.dumps(document, indent=indent[0] if indent else 2, ensure_ascii=False) + "\n"
    write_atomic(path, text.replace("\n", newline_of(old)).encode(errors="backslashreplace"))
