"""Which lessons a coding agent gets, and in what words."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from forge.lessons.ledger import times
from forge.lessons.ledger.file import read
from forge.lessons.ledger.known import known_lessons, lesson_of
from forge.lessons.ledger.lesson import Lesson, by_urgency
from forge.lessons.ledger.text import printable, shorten
from forge.lessons.project import root_of
from forge.lessons.search.ranking import Ranking

_INTRO = "Lessons from past failures here. Log a repeat under its id: `forge lessons log`.\n"


def context(path: Path, paths: Sequence[str], max_chars: int) -> tuple[str, list[Lesson]]:
    ledger = read(path)
    known = known_lessons(ledger)
    near = Ranking(known).about(paths) if paths else []
    first = {(it.id, it.block) for it in near}
    others = (lesson_of(ledger, it) for it in known if (it.id, it.block) not in first)
    lessons = [lesson_of(ledger, it) for it in near]
    return briefing([*lessons, *by_urgency(others, times.today())], max_chars)


def from_root(files: Iterable[Path], ledger: Path) -> list[str]:
    root = root_of(ledger)
    return [os.path.relpath(os.path.realpath(file), root) for file in files]


def briefing(lessons: Sequence[Lesson], max_chars: int) -> tuple[str, list[Lesson]]:
    """The first lessons whole, the next by title, and which they are. Never over `max_chars`."""
    if not lessons:
        return "", []
    # In a small budget the lessons themselves come before the words around them.
    intro = _INTRO if max_chars >= 600 else ""
    room = max_chars - len(intro) - (len(_more(len(lessons))) if intro else 0)
    titles = [printable(f"- [{it.id}] {shorten(it.title, 80)}\n") for it in lessons]
    # Naming every lesson comes before explaining more than the first few.
    for_titles = min(sum(map(len, titles[1:])), room * 3 // 4)
    items: list[str] = []
    for n, lesson in enumerate(lessons):
        for_titles = min(for_titles, sum(map(len, titles[n + 1 : n + 1 + max_chars // 8])))
        if len(item := whole(lesson)) > room - for_titles * (n > 0):
            if not items and room > len(lesson.id) + 6:
                items.append(shorten(item, room - 1) + "\n")
                room = 0
            break
        items.append(item)
        room -= len(item)
    for title in titles[len(items) :] if items else ():
        if (room := room - len(title)) < 0:
            break
        items.append(title)
    left = len(lessons) - len(items)
    more = _more(left) if intro and left else ""
    return intro + "".join(items) + more, list(lessons[: len(items)])


def whole(lesson: Lesson) -> str:
    free_text = shorten(lesson.free_text.lstrip("#-*+• "), 600)
    if not lesson.has_entry:
        return printable(f"- [{lesson.id}] {free_text}\n")
    facts = lesson.why_due + ("; guard due" if lesson.guard_due else "")
    if lesson.guard_status == "shipped" and not lesson.guard_due:
        facts += f"; guard {shorten(lesson.guard, 120)}"
    advice = {"Cause": lesson.root_cause, "Fix": lesson.fix, "Prevention": lesson.prevention}
    known = [
        f"  {label}: {shorten(text, 300)}\n" for label, text in advice.items() if text != "tbd"
    ]
    known += [f"  Earlier: {free_text}\n"] * bool(free_text)
    return printable(f"- [{lesson.id}] {shorten(lesson.title, 160)} ({facts})\n" + "".join(known))


def _more(count: int) -> str:
    return f"{count} more: `forge lessons search WORD`.\n"
