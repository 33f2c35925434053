"""Run the registered checks on a ledger, and tighten the orphan check after a clean week."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta
from pathlib import Path

from forge.errors import BadInput, CannotJudge
from forge.lessons import shell
from forge.lessons.checks import links, registry
from forge.lessons.checks.registry import LINKS, ORPHANS, SCHEMA, Check
from forge.lessons.checks.schema import (
    headings_without_fields,
    lines_without_heading,
    nonconformities,
)
from forge.lessons.checks.wording import slips
from forge.lessons.ledger.fields import level_of
from forge.lessons.ledger.file import Ledger, read
from forge.lessons.ledger.lesson import Lesson
from forge.lessons.ledger.times import day
from forge.lessons.project import environment, recall, remember, root_of

WEEK = timedelta(days=7)
PARSES = "lessons-md-parses"
FIELDS = "lessons-md-heading-without-fields"
WORDING = "lessons-md-wording"
REPEATS = "lessons-likely-repeat"


@dataclass(frozen=True)
class Problem:
    message: str
    incident_id: str | None = None
    line: int | None = None


@dataclass(frozen=True)
class CheckResult:
    id: str
    severity: str
    findings: tuple[Problem, ...]


@dataclass(frozen=True)
class Report:
    results: tuple[CheckResult, ...]
    tightening: str | None = None  # what `--tighten` did, or why it did not

    def count(self, severity: str) -> int:
        return sum(len(result.findings) for result in self.results if result.severity == severity)


def run_checks(path: Path, today: date, *, tighten: bool = False) -> Report:
    checks = registry.registered(registry.registry_path(path))
    try:
        ledger = read(path)
    except BadInput as error:
        _clean_since(path, today, clean=False)
        return Report((CheckResult(PARSES, "error", (Problem(str(error)),)),))
    lessons = {index: (ledger.lesson(index), line) for index, line in ledger.lines().items()}
    results = [
        CheckResult(c.id, c.severity, tuple(_run(c, ledger, lessons, today))) for c in checks
    ]
    # Always warnings: free text, wording and a guess at a repeat must not stop a commit.
    ids, placed = {check.id for check in checks}, lessons.values()
    for beside, id, problems in [
        (SCHEMA, FIELDS, _without_fields(ledger)),
        (SCHEMA, WORDING, (Problem(it, one.id, n) for one, n in placed for it in slips(one))),
        (
            ORPHANS,
            REPEATS,
            (Problem(it.repeat_advice, it.id, n) for it, n in placed if it.may_repeat),
        ),
    ]:
        if beside in ids and (found := tuple(problems)):
            results.append(CheckResult(id, "warning", found))
    if not path.exists():
        absent = Problem(f"{path} does not exist. `forge lessons init` starts it.")
        return Report((CheckResult(PARSES, "warning", (absent,)), *results))
    plain = [lesson for lesson, _ in lessons.values()]
    since = _clean_since(path, today, clean=not any(is_orphan(one, today) for one in plain))
    report = Report(tuple(results))
    return (
        _tightened(report, path, since and max(since, last_orphaned(plain)), today)
        if tighten
        else report
    )


def is_orphan(lesson: Lesson, today: date) -> bool:
    return lesson.guard_due and today - day(lesson.first_seen) > WEEK


def last_orphaned(lessons: Sequence[Lesson]) -> date:
    """The last day on which a late guard shipped. A check may not have run on that day."""
    return max(
        (day(one.guard_settled) for one in lessons if one.guard_settled and _was_late(one)),
        default=date.min,
    )


def _was_late(lesson: Lesson) -> bool:
    settled = day(lesson.guard_settled or lesson.last_seen)
    repeats = [day(seen.time) for seen in lesson.recurrences]
    at_once = level_of(lesson.blast_radius) == "high"
    due_from = day(lesson.first_seen) if at_once else min(repeats, default=day(lesson.last_seen))
    return lesson.needs_guard and due_from < settled and settled - day(lesson.first_seen) > WEEK


def _run(
    check: Check, ledger: Ledger, lessons: dict[int, tuple[Lesson, int]], today: date
) -> Iterator[Problem]:
    if check.command is not None:
        env = environment() | {"FORGE_LESSONS_FILE": str(ledger.path)}
        outcome = shell.run(check.command, root_of(ledger.path), env, check.timeout_seconds)
        if outcome.exit_code != 0:
            about = f"{check.description}: " if check.description else ""
            yield Problem(f"{about}the command {outcome.summary}\n{outcome.output}".strip())
        return
    first_lines: dict[str, int] = {}
    for index, (lesson, line) in lessons.items():
        problems: list[str | None] = []
        if check.id == SCHEMA:
            problems += nonconformities(ledger.entry(index), lesson)
            if (first := first_lines.setdefault(lesson.id.casefold(), line)) != line:
                join = f"forge lessons merge {lesson.id} {lesson.id}"
                problems.append(f"a duplicate of the entry on line {first}; join them: {join}")
        elif check.id == ORPHANS and is_orphan(lesson, today):
            problems.append(
                f"is due a guard ({lesson.why_due}; status {lesson.status_on(today)}) and was "
                f"first seen {(today - day(lesson.first_seen)).days} days ago"
            )
        elif check.id == LINKS and lesson.guard_status == "shipped":
            problems.append(links.broken_link(lesson, ledger.path))
        yield from (Problem(problem, lesson.id, line) for problem in problems if problem)
    if check.id == SCHEMA:
        remedy = "Restore their heading: ## 2026-04-27T14:05 [id] Title"
        for line in lines_without_heading(ledger):
            yield Problem(f"these fields belong to no entry. {remedy}", line=line)
    if check.id == LINKS:
        plain = [lesson for lesson, _ in lessons.values()]
        yield from map(Problem, links.unknown_citations(plain, ledger.path))


def _without_fields(ledger: Ledger) -> Iterator[Problem]:
    for free in headings_without_fields(ledger):
        remedy = f"Add them, or give it an entry: forge lessons update {free.id} --blast LEVEL"
        yield Problem(f"has an entry's heading but no fields. {remedy}", free.id, free.line)


def _clean_since(path: Path, today: date, *, clean: bool) -> date | None:
    """Note today's result. Returns the first day of the unbroken run of clean checks."""
    known = recall(path, "clean_since")
    since = min(known or today, today) if clean else None
    if since != known:
        # On a read-only checkout the checks still stand; only --tighten has no week to go by.
        with suppress(OSError, CannotJudge):
            remember(path, "clean_since", since)
    return since


def _tightened(report: Report, path: Path, since: date | None, today: date) -> Report:
    file = registry.registry_path(path)
    result = next((result for result in report.results if result.id == ORPHANS), None)
    if result is None:
        return replace(report, tightening=f"Not tightened: {file} does not register {ORPHANS}.")
    if result.severity == "error":
        return replace(report, tightening=f"{ORPHANS} is already an error.")
    if since is None:
        return replace(report, tightening=f"Not tightened: {ORPHANS} needs a clean week first.")
    if today - since < WEEK:
        wait = f"has been clean only since {since}. Try again on {since + WEEK}."
        return replace(report, tightening=f"Not tightened: {ORPHANS} {wait}")
    registry.raise_to_error(file, ORPHANS)
    results = tuple(replace(r, severity="error") if r is result else r for r in report.results)
    return Report(results, f"Tightened: {ORPHANS} is now an error. Commit {file}.")
