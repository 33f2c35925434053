"""How often a repeat is suggested, and how often a lesson that is none.

Models wrote and labelled lesson_pairs/, without sight of the code. Tune on tuning.json alone.
Run it with the project's interpreter: .venv/bin/python benchmarks/repeats.py [tuning] [held_out]
"""

import json
import re
import sys
import tempfile
from pathlib import Path
from typing import Any

from forge.lessons import Logged, log_incident
from forge.lessons.search import hooks

PAIRS = Path(__file__).with_name("lesson_pairs")
KINDS = ("rewordings", "same_kind", "commands")


def log(case: dict[str, Any], ledger: Path) -> Logged:
    fix = " ".join([case["fix"], *case["files"]])
    id = case.get("id", "new")
    return log_incident(id, case["title"], root_cause=case["root_cause"], fix=fix, file=ledger)


def suggested(case: dict[str, Any], ledger: Path) -> list[str]:
    if "command" in case:
        event = {"hook_event_name": "PostToolUseFailure", "tool_input": case}
        return re.findall(
            r"^- \[(.+?)\]", hooks.answer(event | {"error": case["output"]}, ledger), re.M
        )
    before = ledger.read_bytes()
    similar = log(case, ledger).similar
    ledger.write_bytes(before)
    return list(similar)


def measure(name: str, folder: Path) -> dict[str, tuple[int, int, int, int]]:
    """By kind: the repeats found, all repeats, the others wrongly matched, and all others."""
    pairs, ledger = json.loads((PAIRS / f"{name}.json").read_text()), folder / f"{name}.md"
    for case in pairs["ledger"]:
        log(case, ledger)
    counts = {}
    for kind in KINDS:
        found = [it["of"] in suggested(it, ledger) for it in pairs[kind] if it.get("of")]
        wrong = [bool(suggested(it, ledger)) for it in pairs[kind] if not it.get("of")]
        counts[kind] = sum(found), len(found), sum(wrong), len(wrong)
    return counts


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[1:] or ("tuning", "held_out"):
            for kind, counts in measure(name, Path(folder)).items():
                print(name, kind, "found {} of {}, wrongly matched {} of {}".format(*counts))
