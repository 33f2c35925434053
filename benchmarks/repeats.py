"""How often a repeat is suggested, and how often a lesson that is none.

    python benchmarks/repeats.py [SET]...

Models wrote and labelled lesson_pairs/, without sight of the code. Tune on no set named held_out.
FORGE_LESSONS_MODEL=none measures the words alone.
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
KINDS = ("rewordings", "same_kind", "commands", "edits")


def log(case: dict[str, Any], ledger: Path, new: bool = False) -> Logged:
    fix = " ".join([case["fix"], *case["files"]])
    id = case.get("id", "new")
    said = {"root_cause": case["root_cause"], "fix": fix, "prevention": case.get("prevention")}
    return log_incident(id, case["title"], **said, new=new, file=ledger)


def suggested(case: dict[str, Any], ledger: Path) -> list[str]:
    if "title" not in case:
        event = {"hook_event_name": "PreToolUse", "tool_input": case}
        if "output" in case:
            event |= {"hook_event_name": "PostToolUseFailure", "error": case["output"]}
        elif "added" in case:
            # Under a name that no lesson has, so that only what it says can match.
            name = f"x{Path(case['file']).suffix}"
            event["tool_input"] = {"file_path": name, "content": case["added"]}
        return re.findall(r"^- \[(.+?)\]", hooks.answer(event, ledger).text, re.M)
    before = ledger.read_bytes()
    similar = log(case, ledger).lesson.may_repeat
    ledger.write_bytes(before)
    return list(similar)


def measure(name: str, folder: Path) -> dict[str, tuple[int, int, int, int]]:
    """By kind: the repeats found, all repeats, the others wrongly matched, and all others."""
    pairs, ledger = json.loads((PAIRS / f"{name}.json").read_text()), folder / f"{name}.md"
    for case in pairs["ledger"]:
        log(case, ledger, new=True)
    counts = {}
    for kind in (it for it in KINDS if it in pairs):
        found = [it["of"] in suggested(it, ledger) for it in pairs[kind] if it.get("of")]
        wrong = [bool(suggested(it, ledger)) for it in pairs[kind] if not it.get("of")]
        counts[kind] = sum(found), len(found), sum(wrong), len(wrong)
    return counts


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[1:] or sorted(it.stem for it in PAIRS.glob("*.json")):
            for kind, counts in measure(name, Path(folder)).items():
                print(name, kind, "found {} of {}, wrongly matched {} of {}".format(*counts))
