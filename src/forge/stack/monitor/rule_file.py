"""The one rule file that a stack's Prometheus gets, and what promtool has against it."""

import json
import re
import subprocess
import tempfile
from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from forge.environment import inherited
from forge.stack import logs
from forge.stack.install import programs
from forge.store import read_text
from forge.usecase.model import UseCase
from forge.usecase.rules.files import Rule

# One function, by its names in Prometheus 2 and 3.
SMOOTHING = "holt_winters", "double_exponential_smoothing"
MANY_RULES = 200
Version = tuple[int, ...]


@cache
def version(program: Path) -> Version:
    done = subprocess.run([program, "--version"], capture_output=True, text=True, env=inherited())
    found = re.search(r"version (\d+)\.(\d+)", done.stdout + done.stderr)
    return tuple(map(int, found.groups())) if found else ()


def features(of: Version) -> list[str]:
    return ["--enable-feature=promql-experimental-functions"] * (of >= (3,))


def document(rules: Sequence[Rule], prometheus: Version) -> dict[str, Any]:
    """The user's groups without their own intervals, so every rule runs at the stack's."""
    other, own = SMOOTHING if prometheus >= (3,) else reversed(SMOOTHING)
    groups: dict[tuple[Path, str], list[dict[str, Any]]] = {}
    for rule in rules:
        written = rule.document() | {"expr": rule.expr.replace(f"{other}(", f"{own}(")}
        groups.setdefault((rule.file, rule.group), []).append(written)
    names = Counter(name for _, name in groups)
    return {
        "groups": [
            {"name": name if names[name] == 1 else f"{name} ({number})", "rules": members}
            for number, ((_, name), members) in enumerate(groups.items(), 1)
        ]
    }


def check_rules(use_case: UseCase) -> list[str]:
    """What promtool has against each rule file; nothing when all are sound."""
    complaints, promtool = [], programs.PROMTOOL.require()
    for name in use_case.spec.monitor.rules:
        file = use_case.folder / name
        own = document([rule for rule in use_case.rules if rule.file == file], version(promtool))
        if not (said := _complaint(json.dumps(own, indent=1, ensure_ascii=False), name)):
            continue
        # Where the file as it is has the same fault, its line numbers are the user's.
        as_typed = _complaint(read_text(file), name)
        said = as_typed if _unplaced(as_typed) == _unplaced(said) else _unplaced(said)
        if "unknown function" in said:
            said += (
                f"\nThis is Prometheus {'.'.join(map(str, version(promtool)))}. Put a later one on "
                'PATH, or leave the alert out: [monitor] alerts = ["!ItsName"].'
            )
        complaints.append(f"promtool refuses {file}:\n{said}")
    return complaints


def _complaint(text: str, name: str) -> str:
    promtool = programs.PROMTOOL.require()
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", suffix=".yml") as copy:
        copy.write(text)
        copy.flush()
        command = [str(promtool), *features(version(promtool)), "check", "rules", copy.name]
        done = subprocess.run(command, capture_output=True, text=True, env=inherited())
    said = done.stderr.replace("FAILED:", "").replace(copy.name, name)
    return logs.last_lines(said) if done.returncode else ""


def _unplaced(said: str) -> str:
    return re.sub(r"\b(\d+:\d+|line \d+): ", "", said)


def too_many(use_case: UseCase) -> str:
    """A sentence, where the number of rules may be why Prometheus cannot keep up."""
    if (count := len(use_case.rules)) < MANY_RULES:
        return ""
    interval = use_case.spec.monitor.interval_seconds
    return (
        f"Prometheus has {count:,} rules to evaluate every {interval:g} s. Load only those for "
        'this service, as in [monitor] alerts = ["Checkout*"].'
    )
