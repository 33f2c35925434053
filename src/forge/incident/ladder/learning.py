"""What a ladder run leaves in LESSONS.md, and the revisions that its guard will be proved on."""

import hashlib
import json
import re
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from forge import home, upgrade
from forge.errors import BadInput
from forge.incident.conductor import Conductor
from forge.incident.ladder.rungs import IncidentClimb, checked_on_users, held
from forge.lessons import Lesson, get_lesson, home_ledger, log_incident, update_lesson
from forge.stack.git.repository import Repository
from forge.store import locked, read_json, require_version, write_json
from forge.timeline.events import LessonLogged
from forge.usecase.locate import bundled_names
from forge.usecase.model import UseCase

CASE_VERSION = 2
LONGEST_LINE = 300


@dataclass(frozen=True)
class Case:
    """The latest time that a lesson's fault was mended: the revision before, and the one after."""

    lesson: str
    use_case: str
    run_id: str
    faulty: str
    fixed: str
    rca: str

    @staticmethod
    def folder() -> Path:
        return home.state() / "cases"

    @classmethod
    def revisions(cls) -> Repository:
        return Repository(cls.folder() / "revisions.git")

    @classmethod
    def of(cls, lesson_id: str) -> "Case":
        lesson = get_lesson(lesson_id, file=home_ledger())
        for name in (lesson.id, *lesson.aliases):
            if (path := cls._path(name)).exists():
                require_version(stored := read_json(path), "case_version", CASE_VERSION, path)
                del stored["case_version"]
                try:
                    if (place := stored["use_case"]) not in bundled_names():
                        found = home.find_again(upgrade.place(place), "stack.toml")
                        stored["use_case"] = str(found)
                    return cls(**stored | {"lesson": lesson.id})
                except (LookupError, TypeError) as error:
                    raise BadInput(f"{path} is damaged: {error!r}.") from None
        raise BadInput(
            f"No ladder run under {home.home()} has mended {lesson.id}, so there is no fixed "
            "revision to prove a guard on. Mend it with `forge auto`, or use `forge lessons prove`."
        )

    def keep(self, source: Repository) -> None:
        with locked(self.folder() / "revisions"):
            if not (revisions := self.revisions()).path.exists():
                Repository.create(revisions.path)
            source.git("push", "--quiet", revisions.path, f"{self.fixed}:refs/fixed/{self.run_id}")
            stored: dict[str, Any] = {"case_version": CASE_VERSION, **asdict(self)}
            if self.use_case not in bundled_names():
                stored["use_case"] = home.place_of(Path(self.use_case))
            write_json(self._path(self.lesson), stored)

    def fetch(self, into: Repository) -> None:
        ref = f"refs/fixed/{self.run_id}"
        into.git("fetch", "--quiet", self.revisions().path, f"{ref}:{ref}")

    @classmethod
    def _path(cls, lesson_id: str) -> Path:
        return cls.folder() / f"{lesson_id.replace('/', '%')}.json"


def lesson_id(use_case: str, alert: str, *fault: object) -> str:
    """Readable, and the same whenever `fault`, which may be anything that JSON holds, is."""
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z0-9]+", f"{use_case} {alert}")
    slug = "-".join(dict.fromkeys(word.lower() for word in words))[:60].strip("-") or "incident"
    digest = hashlib.sha256(json.dumps([use_case, alert, *fault], sort_keys=True).encode())
    return f"{slug}-{digest.hexdigest()[:6]}"


def changed_lines(diff: bytes) -> list[str]:
    """A change without its position, so that edits elsewhere in a file leave it the same."""
    lines = diff.decode(errors="replace").splitlines()
    return [line for line in lines if line.startswith(("+", "-", "literal", "delta"))]


def log_occurrence(
    id: str,
    use_case: UseCase,
    conductor: Conductor,
    climb: IncidentClimb,
    guard_holds: Callable[[str], bool] = lambda lesson: False,
) -> Lesson:
    """One for each run, however often it is called.

    A drill's fault goes round CI, so it is no failure of a guard that would have stopped it.
    """
    run, area, masked = conductor.run, conductor.backend.area, conductor.transcript.masker
    cause = fix = None
    if (outcome := held(climb)) and outcome.submission:
        rca, note = masked(outcome.submission.rca), _line(masked(outcome.submission.note))
        cause = _first_paragraph(rca) or note or None
        fix = f"{note.rstrip('.') or 'See its diff.patch'} (run {run.id})"
        if not checked_on_users(conductor):
            fix = f"Not checked on users: {fix}"
        # The revisions are kept whole, so one that holds a secret is not kept.
        if outcome.patch and not conductor.holds_a_secret(outcome.commit):
            Case(id, use_case.location.argument, run.id, area.base, outcome.commit, rca).keep(
                area.repository
            )
    title = f"{climb.subject.name} fired on {use_case.name}"
    lesson = log_incident(
        id, title, root_cause=cause, fix=fix, occurrence=run.id, new=True, file=home_ledger()
    ).lesson
    if lesson.guard_failed and guard_holds(lesson.id):
        lesson = update_lesson(lesson.id, guard_status="shipped", file=home_ledger())
    run.timeline.append(
        LessonLogged(id=lesson.id, seen_count=lesson.seen_count, guard_due=lesson.guard_due)
    )
    return lesson


def _first_paragraph(markdown: str) -> str:
    prose = re.sub(r"(?m)^#.*$", "", markdown).strip()
    return _line(re.sub(r"^\W*(root )?cause[*_]*[.:][*_]*", "", prose.split("\n\n")[0], flags=re.I))


def _line(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= LONGEST_LINE else f"{line[: LONGEST_LINE - 3]}..."
