"""Log, read and update lessons. The keywords are the command line's flags."""

import datetime
import os
from dataclasses import dataclass
from functools import partial

from forge.errors import BadInput
from forge.lessons.ledger import changes, times
from forge.lessons.ledger.fields import SETTLED, given_id, split_value
from forge.lessons.ledger.file import File, Ledger, editing, locate, read
from forge.lessons.ledger.known import KnownLesson, count_free_forms, known_lessons, lesson_of
from forge.lessons.ledger.lesson import Lesson, by_urgency
from forge.lessons.ledger.similar import close_ids
from forge.lessons.ledger.text import MAX_VALUE_CHARS, clean, escape_key
from forge.lessons.project import missing_guard
from forge.lessons.search import meaning

When = str | datetime.date | None


@dataclass(frozen=True)
class Logged:
    lesson: Lesson
    counted: bool  # False for a retry of an occurrence that the ledger already has
    similar: tuple[str, ...] = ()  # known lessons that a new one may repeat

    @property
    def id(self) -> str:
        return self.lesson.id

    @property
    def seen_count(self) -> int:
        return self.lesson.seen_count

    @property
    def guard_due(self) -> bool:
        return self.lesson.guard_due


def log_incident(
    id: str,
    title: str,
    *,
    doctrine: str | None = None,
    eval_check: str | None = None,
    blast: str | None = None,
    root_cause: str | None = None,
    fix: str | None = None,
    prevention: str | None = None,
    guard: str | None = None,
    guard_status: str | None = None,
    target_date: When = None,
    date: When = None,
    occurrence: str | None = None,
    strict: bool = False,
    new: bool = False,
    file: File = None,
) -> Logged:
    """Count one occurrence of a failure, in a new entry or in the one that has its id."""
    if changes.without_secrets(id[:MAX_VALUE_CHARS]) != id[:MAX_VALUE_CHARS]:
        raise BadInput("--id holds a secret, and the ledger is committed. Choose another id.")
    id = given_id(id)
    values = changes.given(
        title=title,
        doctrine=doctrine,
        eval_check=eval_check,
        blast_radius=blast,
        root_cause=root_cause,
        fix=fix,
        prevention=prevention,
        guard=guard,
        guard_status=guard_status,
        guard_target=str(target_date or ""),
    )
    if "title" not in values:
        raise BadInput("--title is empty. Say in a line what went wrong.")
    dated = times.given_time(date, "--date") if date else None
    # Without a key of its own, two branches could write the same bytes, and git would keep one.
    key = _occurrence_key(clean(occurrence or "", "--occurrence")) or os.urandom(5).hex()
    path = locate(file, id)
    if not new and meaning.is_wanting() and path.exists() and not read(path).find(id):
        meaning.download()  # Before the lock is taken.
    with editing(path) as ledger:
        time = dated or times.now()
        count_free_forms(ledger, id)
        if found := ledger.find(id):
            index, lesson = found[0], ledger.lesson(found[0])
            if key in (lesson.first_occurrence, *(seen.key for seen in lesson.recurrences)):
                return Logged(lesson, counted=False)
            entry = ledger.entry(index)
            entry = changes.later_occurrence(entry, lesson, values, time, key, just_now=not dated)
            ledger.replace(index, entry)
            return Logged(ledger.lesson(index), counted=True)
        similar = () if new else close_ids(id, values["title"], ledger.blocks)
        if strict and similar:
            raise BadInput(
                f"Nothing was logged: {id} is new, but close to {', '.join(similar)}. "
                "Use that id for the same failure, or pass --new for a different one."
            )
        if not new:
            said = changes.first_occurrence(id, values, time, key, "\n").text
            likely = (
                _repeated(ledger, KnownLesson(id, values["title"], "", None, entry=said))
                or similar[:1]
            )
            similar = tuple(dict.fromkeys([*likely, *similar]))
            values |= {"may_repeat": ", ".join(likely)} if likely else {}
        ledger.append(id, changes.first_occurrence(id, values, time, key, ledger.newline))
        return Logged(ledger.lesson(len(ledger.blocks) - 1), counted=True, similar=similar)


def _occurrence_key(given: str) -> str:
    """Two that differ only in a secret must still count as two."""
    if changes.without_secrets(given) == given:
        return escape_key(given)
    import hashlib

    return hashlib.sha256(given.encode()).hexdigest()[:10]


def _repeated(ledger: Ledger, new: KnownLesson) -> list[str]:
    from forge.lessons.search.ranking import Ranking  # A known id has no need of SQLite.

    find = partial(Ranking(known_lessons(ledger)).repeated_by, new)
    return [it.id for it in meaning.or_words(find)]


def update_lesson(
    id: str,
    *,
    title: str | None = None,
    doctrine: str | None = None,
    eval_check: str | None = None,
    blast: str | None = None,
    root_cause: str | None = None,
    fix: str | None = None,
    prevention: str | None = None,
    guard: str | None = None,
    guard_status: str | None = None,
    target_date: When = None,
    date: When = None,
    proof: str | None = None,
    different: bool = False,
    file: File = None,
) -> Lesson:
    """Change fields without counting an occurrence.

    `date` is when the guard shipped or was found not to be needed; by default, now.
    `proof` says in a line what the guard failed on and what it passed on.
    `different` says that it is no repeat of the lessons under `may_repeat`.
    """
    values = changes.given(
        title=title,
        doctrine=doctrine,
        eval_check=eval_check,
        blast_radius=blast,
        root_cause=root_cause,
        fix=fix,
        prevention=prevention,
        guard=guard,
        guard_status=guard_status,
        guard_target=str(target_date or ""),
        guard_proved=proof and f"{times.now()} {proof}",
    )
    values |= {"may_repeat": ""} if different else {}
    dated = times.given_time(date, "--date") if date else None
    if not values and not dated:
        raise BadInput("Nothing to update. Pass a field, such as --guard-status shipped.")
    with editing(locate(file, id)) as ledger:
        count_free_forms(ledger, id)
        index = require(ledger, id)[0]
        lesson = ledger.lesson(index)
        if dated and values.setdefault("guard_status", lesson.guard_status) not in SETTLED:
            raise BadInput(
                "--date says when a guard shipped, so it needs --guard-status shipped or "
                "not-needed. For a planned date, use --target-date."
            )
        claimed = values.get("guard_status", "guard" in values and lesson.guard_status)
        named = split_value("guard", values.get("guard", lesson.guard))[0]
        if claimed == "shipped" and (why := missing_guard(named, ledger.path)):
            raise BadInput(
                f"Nothing was changed: {lesson.id} cannot count as shipped, as {why}. Write the "
                "guard and give --guard PATH, or decline one with --guard-status not-needed."
            )
        time = dated or max(times.now(), lesson.latest)
        ledger.replace(index, changes.updated(ledger.entry(index), values, time))
        return ledger.lesson(index)


def get_lesson(id: str, *, file: File = None) -> Lesson:
    """The lesson with this id, or the one that it was merged into. BadInput if there is none."""
    ledger = read(locate(file, id))
    known = known_lessons(ledger, with_intro=True)
    free = [it for it in known if it.block is None and it.id.casefold() == id.strip().casefold()]
    block = None if free else require(ledger, id)[0]
    return lesson_of(ledger, (free or [it for it in known if it.block == block])[0])


def list_lessons(*, file: File = None, free_form: bool = False) -> list[Lesson]:
    """The entries, and with `free_form` the lessons in the free text after them."""
    ledger = read(locate(file))
    return (
        [lesson_of(ledger, it) for it in known_lessons(ledger)] if free_form else ledger.lessons()
    )


def lessons_recurrence_scan(*, file: File = None, today: When = None) -> list[Lesson]:
    """What the weekly nag sends: those due a guard, the most urgent first, then likely repeats."""
    day = times.day(times.given_time(today, "today")) if today else times.today()
    return [lesson for lesson in by_urgency(list_lessons(file=file), day) if lesson.waits]


def require(ledger: Ledger, id: str) -> list[int]:
    if found := ledger.find(id):
        return found
    close = close_ids(id, "", ledger.blocks)
    hint = f"Did you mean {', '.join(close)}?" if close else "`forge lessons list` shows the ids."
    raise BadInput(f"{ledger.path} has no lesson {id!r}. {hint}")
