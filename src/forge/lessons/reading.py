"""Which lessons matter most: for a search, and for a coding agent about to work."""

import re
from collections.abc import Iterable, Sequence
from datetime import date
from pathlib import PurePosixPath

from forge.lessons.fields import level_of
from forge.lessons.ledger import Ledger
from forge.lessons.lesson import Lesson, why_due
from forge.lessons.text import printable, shorten, unescape_block

_INTRO = "Lessons from past failures here. Log a repeat under its id: `forge lessons log`.\n"
_PATH = re.compile(r"[\w@./-]*[\w/]")


def ranked(lessons: Iterable[Lesson], today: date, paths: Sequence[str] = ()) -> list[Lesson]:
    """Those about `paths` first; then the unguarded, the dangerous, the frequent, the recent."""

    def weight(lesson: Lesson) -> tuple[object, ...]:
        return (
            max((_nearness(lesson, path) for path in paths), default=0),
            lesson.guard_due,
            level_of(lesson.blast_radius) == "high",
            bool(lesson.guard_failed) or lesson.status_on(today) == "overdue",
            lesson.seen_count,
            lesson.latest,
        )

    return sorted(lessons, key=weight, reverse=True)


def _nearness(lesson: Lesson, path: str) -> int:
    """3: it names the path, or something in it. 2: its name, or a folder above. 1: its stem."""
    wanted = PurePosixPath(path.casefold())
    if not wanted.parts:
        return 0
    prose = (lesson.id, lesson.title, lesson.root_cause, lesson.fix, lesson.prevention)
    text = " ".join([lesson.guard, *prose, *(seen.note for seen in lesson.recurrences)]).casefold()
    words = {word.removeprefix("./") for word in _PATH.findall(text)}
    if any(f"{word}/".startswith(f"{wanted}/") for word in words):
        return 3
    folders = {f"{parent}/" for parent in wanted.parents}
    if any(
        f"/{wanted}".endswith(f"/{word}") or f"{word.rstrip('/')}/" in folders
        for word in words
        if "/" in word or "." in word
    ):
        return 2
    return int(wanted.stem in re.findall(r"[^\W_]+", text))


def briefing(lessons: Sequence[Lesson], max_chars: int) -> tuple[str, list[Lesson]]:
    """As many whole lessons as fit, in order, and which they are. Never over `max_chars`."""
    if not lessons:
        return "", []
    items: list[str] = []
    # In a small budget the lessons themselves come before the words around them.
    intro = _INTRO if max_chars >= 600 else ""
    room = max_chars - len(intro) - (len(_more(len(lessons))) if intro else 0)
    for lesson in lessons:
        item = printable(_item(lesson))
        if len(item) > room:
            if not items and room > len(lesson.id) + 6:
                items.append(shorten(item, room - 1) + "\n")
            break
        items.append(item)
        room -= len(item)
    left = len(lessons) - len(items)
    more = _more(left) if intro and left else ""
    return intro + "".join(items) + more, list(lessons[: len(items)])


def _item(lesson: Lesson) -> str:
    facts = why_due(lesson) + ("; guard due" if lesson.guard_due else "")
    if lesson.guard_status == "shipped" and not lesson.guard_due:
        facts += f"; guard {shorten(lesson.guard, 120)}"
    advice = {"Prevention": lesson.prevention, "Cause": lesson.root_cause, "Fix": lesson.fix}
    known = [
        f"  {label}: {shorten(text, 400)}\n" for label, text in advice.items() if text != "tbd"
    ]
    return f"- [{lesson.id}] {shorten(lesson.title, 160)} ({facts})\n" + "".join(known[:1])


def _more(count: int) -> str:
    return f"{count} more: `forge lessons search WORD`.\n"


def search(ledger: Ledger, query: str) -> list[Lesson]:
    """The lessons that hold every word, notes included. Matches in an id or a title come first."""
    words = query.casefold().split()
    found = []
    for index, block in enumerate(ledger.blocks):
        if block.id and _holds(unescape_block(block.text), words):
            entry = ledger.entry(index)
            # The format's own words, such as "guard" and "fix", are in every entry.
            written = [entry.heading[0], *(entry.section(name) for name in entry.parts if name)]
            written += [field.value + field.note for field in entry.fields.values()]
            written += [entry.text[start:end] for start, end in entry.paragraphs("")]
            if _holds("\n".join(written), words):
                found.append(ledger.lesson(index))
    return sorted(
        found, key=lambda one: (not _holds(f"{one.id} {one.title}", words), -one.seen_count)
    )


def _holds(text: str, words: Sequence[str]) -> bool:
    return all(map(text.casefold().__contains__, words))
