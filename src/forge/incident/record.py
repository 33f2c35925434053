"""A run's folder, and the record that sums up its timeline."""

import os
import platform
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from forge import __version__
from forge.errors import BadInput, CannotJudge
from forge.store import read_json, require_version, write_json
from forge.timeline.file import VERSION as TIMELINE_VERSION
from forge.timeline.file import Event, Timeline
from forge.usecase.messages import suggest
from forge.verdict.grade import Grade, grade_attempts, grade_run

VERSION = 1
Record = dict[str, Any]
EXIT_CODES = {"passed": 0, "failed": 1, "rejected": 1, "aborted": 3, "error": 3}
# timing -> the events that it lies between
TIMINGS = {
    "quiesce_seconds": ("opened", "quiet"),
    "baseline_seconds": ("baseline", "healthy"),
    "fire_seconds": ("regressed", "armed"),
    "respond_seconds": ("attempt", "submitted"),
    "ci_seconds": ("submitted", "ci"),
    "deploy_seconds": ("deploying", "deployed"),
    "observe_seconds": ("deployed", "observed"),
}
COPIED_FROM_OPENING = (
    *("run_id", "use_case", "use_case_key", "use_case_hash", "scenario_id"),
    *("confinement", "runtime", "forge_version", "machine", "campaign"),
)


@dataclass(frozen=True)
class Run:
    folder: Path

    @classmethod
    def open(
        cls, runs: Path, own: Callable[["Run"], None] = lambda run: None, /, **facts: Any
    ) -> "Run":
        """The id sorts by time and says nothing of the scenario.

        `own` is called before the run exists, so that no crash leaves one that nobody will close.
        """
        run = cls(runs / f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{os.urandom(3).hex()}")
        own(run)
        run.folder.mkdir(parents=True)
        run.timeline.append(
            "opened",
            timeline_version=TIMELINE_VERSION,
            run_id=run.id,
            forge_version=__version__,
            machine=_machine(),
            **facts,
        )
        return run

    @classmethod
    def find(cls, runs: Path, name: str) -> "Run":
        """By id, or by the path of its folder."""
        for folder in (runs / name, Path(name)):
            if (folder / "timeline.jsonl").is_file():
                return cls(folder)
        known = [path.parent.name for path in sorted(runs.glob("*/record.json"))][-10:]
        raise BadInput(f'There is no run "{name}" in {runs}. {suggest(name, known)}')

    @classmethod
    def latest(cls, runs: Path, use_case_key: str, scenario: str | None = None) -> "Run | None":
        found = {path: path.stat().st_mtime for path in runs.glob("*/record.json")}
        # Ids sort by the second; runs within one second, by when they ended.
        for path in sorted(found, key=lambda it: (it.parent.name[:15], found[it]), reverse=True):
            record = cls(path.parent).record()
            if record.get("use_case_key") == use_case_key and scenario in (
                None,
                record["scenario_id"],
            ):
                return cls(path.parent)
        return None

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def timeline(self) -> Timeline:
        return Timeline(self.folder / "timeline.jsonl")

    @property
    def begun(self) -> bool:
        """False where a crash or a full disk came before its first line was whole."""
        with suppress(FileNotFoundError), self.timeline.path.open("rb") as file:
            return file.readline().endswith(b"\n")
        return False

    @property
    def record_path(self) -> Path:
        return self.folder / "record.json"

    @property
    def reference(self) -> Path:
        """The scenario's root-cause.md as it was, for a judge."""
        return self.folder / "root-cause.md"

    def record(self) -> Record:
        if not self.record_path.exists():
            raise BadInput(f"Run {self.id} has no record yet: it has not ended.")
        record: Record = read_json(self.record_path)
        require_version(record, "record_version", VERSION, self.record_path)
        return record

    def write_record(self, *unwritten: Event) -> Record:
        record = summarise([*self.timeline.read(), *unwritten])
        write_json(self.record_path, record)
        return record

    def verify(self) -> Record:
        """Grade the timeline again, and return the record only if the two agree."""
        record, events = self.record(), self.timeline.read()
        try:
            again = _outcome(summarise(events))
            stored = _outcome(record)
        except (KeyError, TypeError, ValueError, AssertionError) as error:
            raise CannotJudge(
                f"Run {self.id} is damaged and cannot be graded: {error!r}."
            ) from None
        for key, value in again.items():
            if stored.get(key) != value:
                raise CannotJudge(
                    f"Run {self.id} does not match its timeline: the record gives {key} as "
                    f"{stored.get(key)}, and the timeline as {value}. One of them was changed."
                )
        return record


def summarise(events: Sequence[Event]) -> Record:
    opened, grade = events[0], grade_run(events)
    starts = [at for at, event in enumerate(events) if event["kind"] == "attempt"]
    attempts = [
        _attempt(events[start:end], graded)
        for start, end, graded in zip(
            starts, [*starts[1:], len(events)], grade_attempts(events), strict=False
        )
    ]
    counted = [attempt["tokens"] for attempt in attempts if attempt["tokens"] is not None]
    marks = {event["kind"]: event for event in events}
    return {
        "record_version": VERSION,
        **{key: opened.get(key) for key in COPIED_FROM_OPENING},
        "started_at": datetime.fromtimestamp(opened["t"], UTC).isoformat(timespec="seconds"),
        "alert": opened["terms"]["alert"],
        "responder": marks.get("taken", {}).get("responder"),
        "verdict": grade.verdict,
        "reason": grade.reason,
        "score": grade.score,
        "checks": [asdict(check) for check in grade.checks],
        "span": grade.span and list(grade.span),
        "attempts": attempts,
        "tokens": sum(counted) if counted else None,
        "timings": _timings(events, grade),
        "learned": marks.get("climbed", {}).get("learned", []),
        "review_id": marks.get("climbed", {}).get("review_id"),
        "lesson": _lesson(marks["lesson"]) if "lesson" in marks else None,
    }


def _attempt(own: Sequence[Event], grade: Grade) -> dict[str, Any]:
    marks = {event["kind"]: event for event in own}
    responded = marks.get("responded", {})
    return {
        "tier": own[0]["tier"],
        "verdict": grade.verdict,
        "reason": grade.reason,
        "score": grade.score,
        "failed_checks": [check.id for check in grade.failed_checks],
        "feedback": marks.get("ci", {}).get("output", ""),
        "note": marks.get("submitted", {}).get("note", ""),
        "skill": own[0].get("skill"),
        "seconds": responded.get("seconds", 0),
        "tokens": responded.get("tokens"),
        "model_calls": responded.get("model_calls"),
    }


def _lesson(event: Event) -> dict[str, Any]:
    return {key: event[key] for key in ("id", "seen_count", "guard_due")}


def _timings(events: Sequence[Event], grade: Grade) -> dict[str, float]:
    at = {event["kind"]: event["t"] for event in events}
    timings = {
        name: at[end] - at[start]
        for name, (start, end) in TIMINGS.items()
        if start in at and at.get(end, 0) >= at[start]
    }
    if grade.verdict == "passed" and grade.span:
        first = next(event["t"] for event in events if event["kind"] == "attempt")
        timings["clear_seconds"] = grade.span[0]
        timings["mitigate_seconds"] = at["deployed"] + grade.span[0] - first
    timings["total_seconds"] = events[-1]["t"] - events[0]["t"]
    return {name: round(seconds, 3) for name, seconds in timings.items()}


def _outcome(record: Record) -> dict[str, Any]:
    """What must agree. Wording may differ between versions of Forge."""
    return {
        **{key: record[key] for key in ("verdict", "score", "run_id", "scenario_id")},
        **{check["id"]: check["ok"] for check in record["checks"]},
        "attempts": [(attempt["tier"], attempt["verdict"]) for attempt in record["attempts"]],
    }


def _machine() -> dict[str, Any]:
    return {
        "system": f"{platform.system()} {platform.release()}",
        "architecture": platform.machine(),
        "cores": os.cpu_count(),
        "python": platform.python_version(),
    }
