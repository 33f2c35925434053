"""The runs on disk. A page reads only those that it shows, and none is read twice."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from forge import home
from forge.authoring import certification
from forge.campaign.folder import CampaignFolder
from forge.campaign.report import Report, summarise
from forge.dashboard.run_page import responder_name
from forge.drill.stacks import closing
from forge.errors import BadInput, ForgeError
from forge.incident.run import Run

KEPT = ("run_id", "use_case", "scenario_id", "alert", "started_at", "verdict", "reason", "score")
REMEMBERED = 100_000
UNDER_WAY, UNREADABLE = "under way", "unreadable"
# A run in a list: the keys in KEPT, who responded, the text to search, and its record if readable.
Row = dict[str, Any]


class NotFound(BadInput):
    pass


@dataclass(frozen=True)
class Source:
    title: str
    runs: Path

    def ids(self) -> list[str]:
        """Newest first. An id starts with its date, and the folders beside the runs do not."""
        names = os.listdir(self.runs) if self.runs.is_dir() else []  # noqa: PTH208 (far quicker)
        return sorted(
            (name for name in names if name[:1].isdigit() and name.isprintable()), reverse=True
        )

    def run(self, run_id: str) -> Run:
        if not (run := Run(self.runs / run_id)).timeline.path.is_file():
            raise NotFound(f"There is no run {run_id} in {self.runs}.")
        return run

    def summary(self, run_id: str) -> Row:
        folder = f"{self.runs}/{run_id}"
        try:
            return _summary(folder, os.stat(f"{folder}/record.json").st_mtime_ns)  # noqa: PTH116
        except OSError:
            return _without_a_record(Run(Path(folder)))

    def search(self, verdict: str = "", words: str = "", before: str = "") -> Iterator[Row]:
        wanted = words.lower().split()
        for run_id in self.ids():
            if before and run_id >= before:
                continue
            found = self.summary(run_id)
            if verdict in ("", found["verdict"]) and all(it in found["text"] for it in wanted):
                yield found


def sources() -> dict[str, Source]:
    found = {"": Source("This home", home.runs())}
    if certification.runs_folder().is_dir():
        found["certify"] = Source("Certification", certification.runs_folder())
    for folder in sorted(CampaignFolder.known(), key=lambda it: it.path):
        found[folder.id] = Source(f"Campaign {folder.path.name}", folder.runs)
    return found


def source(name: str) -> Source:
    if not (found := sources().get(name)):
        raise NotFound("There is no such campaign under this home.")
    return found


def campaign_report(folder: CampaignFolder) -> tuple[Report, list[str]]:
    """With what is wrong with each run that had to be left out of it."""
    runs = Source("", folder.runs)
    rows = [runs.summary(run_id) for run_id in reversed(runs.ids())]
    left_out = [
        f"{it['run_id']} is left out. {it['reason']}" for it in rows if it["verdict"] == UNREADABLE
    ]
    return summarise(folder.manifest(), [it["record"] for it in rows if "record" in it]), left_out


@lru_cache(REMEMBERED)
def _summary(folder: str, changed: int) -> Row:
    run = Run(Path(folder))
    try:
        record = run.record()
    except ForgeError as error:
        return _placeholder(run.id, UNREADABLE, f"Its record cannot be read: {error}")
    failed = [replace(it, detail="") for it in record.checks if it.measured and not it.ok]
    record = record.model_copy(update={"checks": failed, "attempts": [], "machine": {}})
    kept = {key: getattr(record, key) for key in (*KEPT, "timings")}
    kept |= {"run_id": run.id, "who": responder_name(record), "record": record}
    searched = ("run_id", "use_case", "scenario_id", "alert", "who", "verdict", "started_at")
    words = [*(str(kept[key] or "") for key in searched), *(it.id for it in failed)]
    return kept | {"text": " ".join(words).lower()}


def _without_a_record(run: Run) -> Row:
    if not run.timeline.path.is_file():
        return _placeholder(run.id, UNREADABLE, "This is not a run: it has no timeline.jsonl.")
    if run.folder in closing.left_by_killed_commands():
        return _placeholder(run.id, *closing.KILLED)
    return _placeholder(run.id, UNDER_WAY, "It has no record yet.")


def _placeholder(run_id: str, verdict: str, reason: str) -> Row:
    known = {"run_id": run_id, "verdict": verdict, "reason": reason, "timings": {}}
    known["text"] = f"{run_id} {verdict}"
    return dict.fromkeys((*KEPT, "who")) | known
