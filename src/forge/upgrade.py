"""What earlier releases stored, turned into today's shape as it is read. No file is rewritten.

The rules that they graded by are in `verdict/rules.py`.
"""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from forge import home
from forge.store import read_json

Document = dict[str, Any]
HEX = "[0-9a-f]" * 8
RUN_FOLDER = re.compile(r"(?m)^The run is in (/.*)/runs/[\w-]+\.$")


# Timelines.


def opening(line: Document) -> Document:
    """The first release had one set of rules, and gave it no number."""
    return line | {"terms": {"rules_version": 1} | line["terms"]}


def events(line: Document) -> list[Document]:
    """The lines that stand for a later line of a timeline."""
    if line["kind"] == "sample" and len(line.get("cpu", ())) == 3:
        # The wait of the thread that waited most was not measured.
        return [line | {"cpu": [*line["cpu"], 0]}]
    if line["kind"] == "healthy":
        # A run on a warm stack carried the samples of an earlier run's healthy check.
        return [*(it | {"kind": "sample"} for it in line.get("samples", ())), line]
    return [line]


# Use cases, and where they are.


def determinism(table: Document) -> Document:
    """A scenario could ask for the healthy check, which every run makes."""
    return {key: it for key, it in table.items() if key != "check_healthy_each_run"}


def place(stored: str | list[str]) -> list[str]:
    """The first release stored a folder's whole path. Its end is sought in and beside the home."""
    if not isinstance(stored, str):
        return stored
    parts = Path(stored).parts[1:]
    ends = ["/".join(parts[-size:]) for size in range(len(parts), 0, -1)]
    return [stored, *ends, *(f"../{end}" for end in ends), stored]


def unlisted_use_cases() -> dict[str, list[str]]:
    """The first release kept no list, and noted each drill's folder beside its stack."""
    notes = home.state().glob(f"stacks/*-{HEX}/use-case")
    return {it.parent.name: place(os.fsdecode(it.read_bytes())) for it in notes}


def key_before_a_move(folder: Path, key: str, known: Mapping[str, Path]) -> str | None:
    """The first release noted a live use case's folder nowhere, so a move left its state behind."""
    stored = (it.name for kind in ("live", "stacks") for it in home.state().glob(f"{kind}/*-{HEX}"))
    left = {it for it in stored if not (it in known and (known[it] / "stack.toml").exists())}
    alike = [it for it in left if it[:-9] == folder.name or folder == home.home()]
    # A review that names this home's runs shows that it has not moved.
    reviews = (read_json(it) for it in home.state().glob("review/*.json"))
    if key in left or len(alike) != 1 or any(f"{home.runs()}/" in it["report"] for it in reviews):
        return None
    return alike[0]


# Review entries of version 1, which held whole paths and did not say where the home was.


def review_entry(entry: Document, present_home: Path) -> tuple[Document, str | None]:
    """With the folder that the whole paths in its texts start from, if it has such paths."""
    if entry["review_version"] > 1:
        return entry, None
    out, name = entry["data"].get("out"), entry["data"].get("name")
    if entry["kind"] == "asset" and out and name:
        return entry | {"folder": {"absolute": out, "marker": f"shots/{name}/progress.json"}}, out
    named = RUN_FOLDER.search(entry["report"])
    return entry, named[1] if named else str(present_home)


def possible_moves(folder: Path, present_home: Path) -> Iterator[tuple[Path, Path]]:
    """For each way that `folder` could have moved along with the home: the old home, and it now."""
    for new in (present_home, *present_home.parents):
        for old in (*reversed(folder.parents), folder):
            yield old / present_home.relative_to(new), new / folder.relative_to(old)
