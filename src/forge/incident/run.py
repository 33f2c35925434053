"""A run's folder."""

import os
import platform
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from forge import __version__
from forge.errors import BadInput, CannotJudge, ForgeError
from forge.incident.record import VERSION, Record, summarise
from forge.masking import Masker
from forge.store import read_json, require_version, write_atomic, write_json
from forge.timeline import clock
from forge.timeline.events import Event, Opened
from forge.timeline.file import VERSION as TIMELINE_VERSION
from forge.timeline.file import Timeline
from forge.usecase.live.loading import LiveUseCase
from forge.usecase.messages import suggest
from forge.usecase.model import UseCase

# Not `*`: the user may have had a folder of this name first.
NOT_FOR_GIT = "/[0-9]*-[0-9]*-*/\n/records/\n/certify/\n/.gitignore\n"


def keep_out_of_git(runs: Path) -> None:
    """They hold diffs, transcripts and logs."""
    with (runs / ".gitignore").open("a+b") as file:
        file.seek(0)
        if NOT_FOR_GIT.encode() not in file.read():
            file.write(f"\n# Forge's runs\n{NOT_FOR_GIT}".encode())


@dataclass(frozen=True)
class Run:
    folder: Path

    @classmethod
    def open(
        cls,
        runs: Path,
        use_case: UseCase | LiveUseCase,
        own: Callable[["Run"], None] = lambda run: None,
        /,
        **facts: Any,
    ) -> "Run":
        """The id sorts by time and says nothing of the scenario.

        `own` is called before the run exists, so that no crash leaves one that nobody will close.
        """
        run = cls(runs / f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{os.urandom(3).hex()}")
        own(run)
        run.folder.mkdir(parents=True)
        keep_out_of_git(runs)
        opened = Opened(
            t=round(time.time(), 4),
            clock=clock.start(),
            timeline_version=TIMELINE_VERSION,
            run_id=run.id,
            forge_version=__version__,
            machine=_machine(),
            use_case=use_case.name,
            use_case_key=use_case.location.key,
            use_case_hash=use_case.hash,
            **facts,
        )
        run.timeline.append(opened)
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
        found = {
            path: path.stat().st_mtime for path in runs.glob("*/record.json") if path.is_file()
        }
        # Ids sort by the second; runs within one second, by when they ended.
        for path in sorted(found, key=lambda it: (it.parent.name[:15], found[it]), reverse=True):
            run = cls(path.parent)
            # A damaged run is passed over only if it is not known to be the one that was asked for.
            for read in (run.record, run.timeline.opening):
                with suppress(ForgeError, OSError):
                    it = read()
                    if it.use_case_key == use_case_key and scenario in (None, it.scenario_id):
                        return run
                    break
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
        stored = read_json(self.record_path)
        require_version(stored, "record_version", VERSION, self.record_path)
        try:
            return Record.model_validate(stored | {"folder": self.folder})
        except ValidationError as error:
            where = ".".join(map(str, error.errors()[0]["loc"]))
            raise CannotJudge(f"The record of run {self.id} is damaged, at {where}.") from None

    def write_record(self, *unwritten: Event) -> Record:
        record = summarise([*self.timeline.read(), *unwritten], self.folder)
        write_json(self.record_path, record.document())
        return record

    def mask_logs(self, masker: Masker) -> None:
        """CI and the services may print any secret, even one that a responder wrote in the code."""
        for path in self.folder.glob("logs/*.log"):
            if (clean := masker.raw(content := path.read_bytes())) != content:
                write_atomic(path, clean)

    def verify(self, read: Sequence[Event] = ()) -> Record:
        """Grade the timeline again, and return the record only if the two agree."""
        record, events = self.record(), read or self.timeline.read()
        try:
            stored, again = _outcome(record), _outcome(fresh := summarise(events, self.folder))
        except (LookupError, ArithmeticError, ValueError, AssertionError) as error:
            raise CannotJudge(
                f"Run {self.id} is damaged and cannot be graded: {error!r}."
            ) from None
        optional = {"harm", "journeys_lost", "diagnosis", "outage"} & record.model_fields_set
        stored |= record.model_dump(include=optional)
        again |= fresh.model_dump(include=optional)
        for key, value in again.items():
            if stored.get(key) != value:
                raise CannotJudge(
                    f"Run {self.id} does not match its timeline: the record gives {key} as "
                    f"{stored.get(key)}, and the timeline as {value}. One of them was changed."
                )
        return record


def _outcome(record: Record) -> dict[str, Any]:
    """What must agree. Wording may differ between versions of Forge."""
    return {
        **record.model_dump(include={"verdict", "score", "run_id", "scenario_id", "unchecked"}),
        **{check.id: check.ok for check in record.checks},
        "attempts": [(attempt.tier, attempt.verdict) for attempt in record.attempts],
    }


def _machine() -> dict[str, Any]:
    return {
        "system": f"{platform.system()} {platform.release()}",
        "architecture": platform.machine(),
        "cores": os.cpu_count(),
        "python": platform.python_version(),
    }
