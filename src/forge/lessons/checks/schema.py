"""`lessons-md-schema-conformance`: what is missing, `tbd` or illegal in an entry."""

from collections.abc import Iterator

from forge.lessons.ledger import fields
from forge.lessons.ledger.entry import Entry
from forge.lessons.ledger.file import Ledger
from forge.lessons.ledger.free_form import FreeForm, free_forms
from forge.lessons.ledger.known import uncounted
from forge.lessons.ledger.lesson import Lesson, is_count
from forge.lessons.ledger.markdown import count_lines, hide_code
from forge.lessons.ledger.text import is_blank
from forge.lessons.ledger.times import has_clock, read_time
from forge.lessons.project import read_guard


def nonconformities(entry: Entry, lesson: Lesson) -> Iterator[str]:
    missing = [name for name in fields.REQUIRED if name not in entry.fields]
    blank = [n for n in fields.REQUIRED if n in entry.fields and is_blank(entry.value(n))]
    for name, heading in fields.SECTIONS.items():
        if name not in entry.parts:
            missing.append(f"the section {heading}")
        elif name != "recurrence" and is_blank(entry.section(name)):
            blank.append(heading)
    if missing:
        yield f"missing: {', '.join(missing)}"
    if blank:
        yield f"still tbd: {', '.join(blank)}"
    for name, field in entry.fields.items():
        if not is_blank(field.value) and (legal := _legal_instead(name, field.value)):
            yield f"{name} is {field.value!r}; write {legal}"
    yield from _contradictions(entry, lesson)


def lines_without_heading(ledger: Ledger) -> Iterator[int]:
    """Fields that Forge wrote and no entry owns: an edit has broken the heading above them."""
    key_line, line = fields.line_pattern("first_occurrence"), 1
    for block in ledger.blocks:
        own = Entry(block.text).fields.get("first_occurrence") if block.id else None
        for found in key_line.finditer(hide_code(block.text).view):
            if found["bold"] and not (own and found.end() == own.end):
                yield line + count_lines(block.text[: found.end()])
        line += count_lines(block.text)


def headings_without_fields(ledger: Ledger) -> Iterator[FreeForm]:
    """Free text under an entry's heading, which no entry counts."""
    by_id: dict[str, list[FreeForm]] = {}
    for free in free_forms(ledger):
        by_id.setdefault(free.id.casefold(), []).append(free)
    places = ledger.places()
    for id, frees in by_id.items():
        yield from (it for it in uncounted(ledger, places.get(id, []), frees).values() if it.named)


def _legal_instead(name: str, value: str) -> str | None:
    if name == "incident_id" and not fields.ID.fullmatch(value):
        return "letters, digits and hyphens"
    if name == "seen_count" and not is_count(value):
        return "a whole number, 1 or more"
    if name in ("first_seen", "last_seen", *fields.GUARD_TIMES) and not read_time(value):
        return None if name in fields.GUARD_TIMES and value == "none" else "a date like 2026-04-27"
    if name == "guard_status" and fields.status_of(value) not in fields.STATUSES:
        return f"one of {', '.join(fields.STATUSES)}"
    if name == "guard" and value.lower() != "none" and not read_guard(value):
        return "path, path:LINE, doctrine:Section-X or none"
    if name == "blast_radius":
        level = fields.level_of(value)
        if level is None:
            return "low, medium or high (CATEGORY)"
        if level == "high" and not fields.has_category(value):
            return f"its category in brackets: {fields.CATEGORIES}"
    return None


def _contradictions(entry: Entry, lesson: Lesson) -> Iterator[str]:
    time = read_time(entry.heading["time"])
    if not time or not has_clock(time):
        yield f"the heading's time is {entry.heading['time']!r}; write it like 2026-04-27T14:05"
    if (entry.heading["id"] or "").strip().casefold() != lesson.id.casefold():
        yield f"the heading does not have [{lesson.id}], the incident_id"
    if not lesson.title:
        yield "the heading has no title"
    if lesson.first_seen > lesson.last_seen:
        yield "first_seen is after last_seen"
    if is_count(count := entry.value("seen_count")) and int(count) <= len(lesson.recurrences):
        yield f"seen_count is {count}, but Recurrence makes it {len(lesson.recurrences) + 1}"
