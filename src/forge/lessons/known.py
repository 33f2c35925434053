"""Entries and free-form lessons as one list, and how a free-form one comes to have an entry."""

from dataclasses import replace
from typing import NamedTuple

from forge.lessons import changes, times
from forge.lessons.entry import KNOWN_SECTION
from forge.lessons.fields import OPTIONAL, REQUIRED, line_pattern
from forge.lessons.free_form import FreeForm, free_forms
from forge.lessons.ledger import Ledger
from forge.lessons.lesson import Lesson, read_lesson
from forge.lessons.text import clean, unescape_block

_BLANK = read_lesson(changes.first_occurrence("blank", {"title": ""}, "0001-01-01", "", "\n"), "")
_FIELD = line_pattern(*REQUIRED, *OPTIONAL)


class KnownLesson(NamedTuple):
    id: str
    title: str
    text: str  # What people wrote, without the format's own words.
    place: int | FreeForm  # An entry's place among the ledger's blocks.


def known_lessons(ledger: Ledger) -> list[KnownLesson]:
    """In the ledger's order, entries first. Free text that has an entry's id belongs to it."""
    known: list[KnownLesson] = []
    places: dict[str, int] = {}
    for n, block in enumerate(ledger.blocks):
        if block.id:
            places |= {id.casefold(): len(known) for id in (block.id, *block.aliases)}
            text = _FIELD.sub(lambda it: "\n" + it["rest"], KNOWN_SECTION.sub("", block.text))
            known.append(KnownLesson(block.id, block.title, unescape_block(text), n))
    for free in free_forms(ledger):
        at = places.setdefault(free.id.casefold(), len(known))
        if at == len(known):
            known.append(KnownLesson(free.id, free.title, f"{free.under}\n{free.text}", free))
        else:
            known[at] = known[at]._replace(text=f"{known[at].text}\n{free.text}")
    return known


def lesson_of(ledger: Ledger, place: int | FreeForm) -> Lesson:
    if isinstance(place, int):
        return ledger.lesson(place)
    day = (place.time or "tbd")[:10]
    return replace(
        _BLANK,
        id=place.id,
        title=place.title,
        logged=place.time or "",
        first_seen=day,
        last_seen=day,
        free_text=place.text,
    )


def free_forms_of(ledger: Ledger, id: str) -> list[FreeForm]:
    return [it for it in free_forms(ledger) if it.id.casefold() == id.strip().casefold()]


def uncounted(ledger: Ledger, frees: list[FreeForm]) -> dict[str, FreeForm]:
    """Those of one id that its entry does not count yet, by the key that each gets there."""
    found = ledger.find(frees[0].id) if frees else []
    lesson = ledger.lesson(found[0]) if found else _BLANK
    keys = {lesson.first_occurrence, *(seen.key for seen in lesson.recurrences)}
    # The same on every branch, so that a merge counts each once.
    keyed = {f"free-form:{it.id.casefold()}:{n}": it for n, it in enumerate(frees, 1)}
    # Beside an entry, text that is only titled like its id is a note on it.
    return {key: it for key, it in keyed.items() if key not in keys and (it.named or not found)}


def count_free_forms(ledger: Ledger, id: str) -> None:
    """Count the free-form lessons with this id in its entry. Their own text stays as it is."""
    for key, free in uncounted(ledger, free_forms_of(ledger, id)).items():
        values, time = {"title": clean(free.title, "the title")}, free.time or times.now()
        if found := ledger.find(id):
            entry, lesson = ledger.entry(found[0]), ledger.lesson(found[0])
            entry = changes.later_occurrence(entry, lesson, values, time, key, just_now=False)
            ledger.replace(found[0], entry)
        else:
            entry = changes.first_occurrence(free.id, values, time, key, ledger.newline)
            ledger.append(free.id, entry)
