"""Entries and free-form lessons as one list, and how a free-form one comes to have an entry."""

import re
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from forge.lessons.ledger import changes, times
from forge.lessons.ledger.entry import Entry
from forge.lessons.ledger.fields import OPTIONAL, REQUIRED, SECTIONS
from forge.lessons.ledger.file import Ledger, check_joinable
from forge.lessons.ledger.free_form import FreeForm, free_forms
from forge.lessons.ledger.lesson import Lesson, read_lesson
from forge.lessons.ledger.text import clean, is_blank, unescape_block

_BLANK = read_lesson(changes.first_occurrence("blank", {"title": ""}, "0001-01-01", "", "\n"), "")
_NAMES = "|".join((*REQUIRED, *OPTIONAL))
# The ids under `may_repeat` are other lessons' words.
_LABELS = re.compile(
    rf"\n(?:[-*+] [*_]*may_repeat\b.*"
    rf"|[-*+] [*_]*(?:{_NAMES})[*_]*:[*_]*|### (?:{'|'.join(SECTIONS.values())})\b)"
)


class KnownLesson(NamedTuple):
    id: str
    title: str
    text: str  # What people wrote, without the format's own words.
    block: int | None  # Where its entry is, if it has one.
    free: tuple[FreeForm, ...] = ()
    entry: str = ""

    @property
    def cause(self) -> str:
        return _sections(self.entry)[0]

    @property
    def remedy(self) -> str:
        return " ".join(filter(None, _sections(self.entry)[1:]))

    @property
    def said(self) -> str:
        """In sentences, without its dates, counts and guard."""
        parts = self.id.replace("-", " "), self.title, *_sections(self.entry)
        return " ".join(f"{it.rstrip('.')}." for it in (*parts, *(f.text for f in self.free)) if it)


@lru_cache(maxsize=100)
def _sections(text: str) -> list[str]:
    entry = Entry(text)
    said = (entry.section(it) if text else "" for it in ("root_cause", "fix", "prevention"))
    return ["" if is_blank(it) else it for it in said]


def known_lessons(ledger: Ledger, *, with_intro: bool = False) -> list[KnownLesson]:
    """In the ledger's order, entries first. Free text that has an entry's id belongs to it."""
    known: list[KnownLesson] = []
    places: dict[str, int] = {}
    for n, block in enumerate(ledger.blocks):
        if block.id:
            places |= {id.casefold(): len(known) for id in (block.id, *block.aliases)}
            text = _LABELS.sub("\n", block.text)
            known.append(
                KnownLesson(block.id, block.title, unescape_block(text), n, entry=block.text)
            )
    frees: dict[int, list[FreeForm]] = {}
    for free in free_forms(ledger):
        if with_intro or not free.is_intro or free.id.casefold() in places:
            if (at := places.setdefault(free.id.casefold(), len(known))) == len(known):
                known.append(KnownLesson(free.id, free.title, "", None))
            frees.setdefault(at, []).append(free)
    for at, own in frees.items():
        text = "\n".join([known[at].text, *(f"{it.under}\n{it.text}" for it in own)])
        known[at] = known[at]._replace(text=text, free=tuple(own))
    return known


def lesson_of(ledger: Ledger, known: KnownLesson) -> Lesson:
    text = "\n\n".join(it.text for it in known.free)
    if known.block is not None:
        return replace(ledger.lesson(known.block), free_text=text)
    seen = sorted(it.time for it in known.free if it.time)
    return replace(
        _BLANK,
        id=known.id,
        title=known.title,
        logged=min(seen, default=""),
        seen_count=len(known.free),
        first_seen=min(seen, default="tbd")[:10],
        last_seen=max(seen, default="tbd")[:10],
        free_text=text,
        has_entry=False,
    )


def free_forms_of(ledger: Ledger, id: str) -> list[FreeForm]:
    return [it for it in free_forms(ledger) if it.id.casefold() == id.strip().casefold()]


def uncounted(ledger: Ledger, found: list[int], frees: list[FreeForm]) -> dict[str, FreeForm]:
    """Those of one id that the entry at `found` does not count yet, by the key each gets there."""
    lesson = ledger.lesson(found[0]) if found else _BLANK
    keys = {lesson.first_occurrence, *(seen.key for seen in lesson.recurrences)}
    # The same on every branch, so that a merge counts each once.
    keyed = {f"free-form:{it.id.casefold()}:{n}": it for n, it in enumerate(frees, 1)}
    # Beside an entry, text that is only titled like its id is a note on it.
    return {key: it for key, it in keyed.items() if key not in keys and (it.named or not found)}


def count_free_forms(ledger: Ledger, id: str) -> None:
    """Count the free-form lessons with this id in its entry. Their own text stays as it is."""
    if not (frees := free_forms_of(ledger, id)):
        return
    check_joinable(id, len(waiting := uncounted(ledger, ledger.find(id), frees)))
    for key, free in waiting.items():
        values, time = {"title": clean(free.title, "the title")}, free.time or times.now()
        if found := ledger.find(id):
            entry, lesson = ledger.entry(found[0]), ledger.lesson(found[0])
            entry = changes.later_occurrence(entry, lesson, values, time, key, just_now=False)
            ledger.replace(found[0], entry)
        else:
            entry = changes.first_occurrence(free.id, values, time, key, ledger.newline)
            ledger.append(free.id, entry)
