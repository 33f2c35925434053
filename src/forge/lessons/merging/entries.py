"""Two entries become one: two ids for the same failure, or two branches' copies of one id."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from forge.errors import BadInput
from forge.lessons.api import require
from forge.lessons.ledger.changes import counted
from forge.lessons.ledger.entry import Entry, bullet
from forge.lessons.ledger.fields import GUARD_TIMES, SETTLED, blast_rank
from forge.lessons.ledger.file import File, check_joinable, editing, locate
from forge.lessons.ledger.known import count_free_forms
from forge.lessons.ledger.lesson import Lesson, read_lesson
from forge.lessons.ledger.text import escape_inline, is_blank, one_line
from forge.lessons.ledger.times import with_clock

# These describe one guard together, so they are taken from one side together.
_GUARD = ("guard", "guard_status", *GUARD_TIMES, "guard_proved")


class EntryVersion(NamedTuple):
    entry: Entry
    lesson: Lesson

    @classmethod
    def of(cls, entry: Entry, id: str) -> "EntryVersion":
        return cls(entry, read_lesson(entry, id))


def merge_lessons(keep: str, absorb: str, *, file: File = None) -> Lesson:
    """Join `absorb` into `keep`. The absorbed id stays on as an alias, so it is never reborn."""
    with editing(locate(file, keep)) as ledger:
        count_free_forms(ledger, keep)
        count_free_forms(ledger, absorb)
        kept, *absorbed = dict.fromkeys([*require(ledger, keep), *require(ledger, absorb)])
        if not absorbed:
            raise BadInput(f"{keep} and {absorb} are already one lesson.")
        check_joinable(keep, 1 + len(absorbed))
        side = EntryVersion(ledger.entry(kept), ledger.lesson(kept))
        for index in absorbed:
            side = combine(side, EntryVersion(ledger.entry(index), ledger.lesson(index)))
        ledger.replace(kept, side.entry)
        merged = ledger.lesson(kept)
        for index in sorted(absorbed, reverse=True):
            del ledger.blocks[index]
    return merged


def combine(
    ours: EntryVersion, theirs: EntryVersion, base: EntryVersion | None = None
) -> EntryVersion:
    """Our entry, with all that theirs has gained since `base`."""
    entry = _with_notes(ours.entry, theirs.entry, base.entry if base else None)
    entry = _with_occurrences(entry, ours, theirs, base)
    entry = _with_fields(entry, ours, theirs, base)
    return EntryVersion.of(entry, ours.lesson.id)


def _with_notes(entry: Entry, theirs: Entry, base: Entry | None) -> Entry:
    for name, part in theirs.parts.items():
        before, after = _paragraphs(base, name), _paragraphs(theirs, name)
        known = {*before, *_paragraphs(entry, name)}
        added = [text for text in after if text not in known and not is_blank(text)]
        dropped = set(before).difference(after)
        for n, text in reversed(list(enumerate(_paragraphs(entry, name)))):
            if text in dropped or (added and is_blank(text)):
                start, end = entry.paragraphs(name)[n]
                entry = (
                    entry.spliced(start, end, added.pop(0)) if added else entry.without(start, end)
                )
        if added:
            entry = entry.with_paragraph(name, "\n\n".join(added), part.title)
    return entry


def _paragraphs(entry: Entry | None, name: str) -> list[str]:
    if entry is None:
        return []
    return [entry.text[start:end].replace("\r\n", "\n") for start, end in entry.paragraphs(name)]


def _occurrences(side: EntryVersion) -> list[tuple[str, str]]:
    """Each occurrence as what identifies it and the text of its bullet; the first one first."""
    entry, lesson = side
    key = lesson.first_occurrence
    first = bullet(with_clock(lesson.logged), key, f"First logged as {lesson.id}: {lesson.title}")
    found = [(key or f"{lesson.id} {lesson.logged}", first)]
    for later in entry.bullets:
        text = entry.text[later.end("mark") : later.end()].strip()
        found.append((later["key"] or f"{lesson.id} {one_line(text)}", text))
    return found


def _with_occurrences(
    entry: Entry, ours: EntryVersion, theirs: EntryVersion, base: EntryVersion | None
) -> Entry:
    old = _occurrences(base) if base else []
    their_texts = {text for _, text in _occurrences(theirs)}
    old_texts = {text for _, text in old}
    mine = _occurrences(ours)
    # A bullet that they edited or removed, and we left alone, gives way.
    for found, (name, text) in reversed(list(zip(entry.bullets, mine[1:], strict=False))):
        if text in old_texts and text not in their_texts:
            entry = entry.without(*found.span())
            mine.remove((name, text))
    have = Counter(name for name, _ in mine)
    added = []
    for name, text in _occurrences(theirs):
        have[name] -= 1
        if have[name] < 0 and text not in old_texts:
            added.append(text)
    ours_all, theirs_all = (Counter(n for n, _ in _occurrences(side)) for side in (ours, theirs))
    twice = (ours_all & theirs_all) - Counter(name for name, _ in old)
    count = ours.lesson.seen_count + theirs.lesson.seen_count - twice.total()
    return counted(
        entry.with_bullets(added),
        max(1, count - (base.lesson.seen_count if base else 0)),
        _date(ours, theirs, base, "first_seen", earliest=True),
        _date(ours, theirs, base, "last_seen", earliest=False),
    )


def _date(
    ours: EntryVersion, theirs: EntryVersion, base: EntryVersion | None, name: str, earliest: bool
) -> str:
    values: set[str] = {getattr(ours.lesson, name), getattr(theirs.lesson, name)}
    changed = values - {getattr(base.lesson, name)} if base else values
    return (min if earliest else max)(changed or values)


def _with_fields(
    entry: Entry, ours: EntryVersion, theirs: EntryVersion, base: EntryVersion | None
) -> Entry:
    def changed(side: EntryVersion, *names: str) -> bool:
        return not base or any(side.entry.value(n) != base.entry.value(n) for n in names)

    decider = max(ours, theirs, key=lambda s: (changed(s, *_GUARD), *_guard_rank(s.lesson)))
    widest = max(
        ours, theirs, key=lambda s: (changed(s, "blast_radius"), blast_rank(s.lesson.blast_radius))
    )
    set_aside = []
    for name in ("doctrine", "eval_check", "blast_radius", *_GUARD):
        chosen = decider if name in _GUARD else widest if name == "blast_radius" else ours
        group = _GUARD if name in _GUARD else (name,)
        other = theirs if chosen is ours else ours
        value, rival = chosen.entry.value(name), other.entry.value(name)
        if name not in _GUARD[1:] and value != rival and changed(other, name):
            if not _says_something(value) or not changed(chosen, *group):
                value = rival if not is_blank(rival) else value
            elif _says_something(rival):
                set_aside.append(f"{name} {rival}")
        entry = entry.with_field(name, value)
    status, lesson = decider.lesson.guard_status, decider.lesson
    if status in SETTLED and not lesson.guard_settled:
        entry = entry.with_field(SETTLED[status], lesson.latest)

    names = dict.fromkeys([*ours.lesson.aliases, theirs.lesson.id, *theirs.lesson.aliases])
    entry = entry.with_field("aliases", ", ".join(n for n in names if n != ours.lesson.id))
    entry = entry.with_field("may_repeat", ", ".join(_still_open(ours, theirs, base, names)))
    entry = _with_field_notes(entry, theirs.entry, base.entry if base else None)
    if base and theirs.lesson.title not in (base.lesson.title, ours.lesson.title):
        if ours.lesson.title == base.lesson.title:
            entry = entry.with_title(theirs.lesson.title)
        else:
            set_aside.append(f"title {theirs.lesson.title}")
    if set_aside:
        note = f"Set aside in a merge: {escape_inline('; '.join(set_aside))}"
        entry = entry.with_paragraph("", note)
    return entry


def _still_open(
    ours: EntryVersion, theirs: EntryVersion, base: EntryVersion | None, names: Iterable[str]
) -> list[str]:
    """The likely repeats, but for those that a side has dismissed, or that this merge answers."""
    own = {name.casefold() for name in (ours.lesson.id, *names)}
    sides = [side.lesson.may_repeat for side in (ours, theirs)]
    dismissed = set(base.lesson.may_repeat if base else ()) - (set(sides[0]) & set(sides[1]))
    asked = (id for side in sides if own.isdisjoint(map(str.casefold, side)) for id in side)
    return [id for id in dict.fromkeys(asked) if id not in dismissed]


def _with_field_notes(entry: Entry, theirs: Entry, base: Entry | None) -> Entry:
    for name, field in theirs.fields.items():
        old = base.fields[name].note if base and name in base.fields else ""
        own = entry.fields[name].note if name in entry.fields else ""
        if field.note.strip() and field.note != old and field.note not in own:
            note = field.note if own == old else own + field.note
            entry = entry.with_field(name, entry.value(name) or "none", note)
    return entry


def _says_something(value: str) -> bool:
    return not is_blank(value) and value.lower() not in ("none", "n/a")


def _guard_rank(lesson: Lesson) -> tuple[str, bool, bool]:
    """The latest word on the guard wins. Whether it still holds is then read from the dates."""
    settled = lesson.guard_status in SETTLED
    since = (lesson.guard_settled or lesson.latest) if settled else lesson.guard_failed
    return since or "", bool(lesson.guard_failed), _says_something(lesson.guard_status)
