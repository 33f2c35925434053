"""`lessons-guard-links`: a lesson and its guard point at each other."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from forge.errors import CannotJudge
from forge.lessons.ledger.lesson import Lesson
from forge.lessons.project import (
    git,
    guard_file,
    guard_text,
    missing_guard,
    read_guard,
    repository_of,
    root_of,
    text_of,
)

_LABEL = r"(?:lessons?|incident)(?:[ _-]id)?"
_ID = r"\w(?:[\w.:/-]*\w)?"
_POINTER = rf"LESSONS\.md(?:#|:? ?\[)({_ID})"
_COMMENT = r"(?:#|//|/?\*|--|;|<!--)"
# Anywhere in the repository: a comment that holds a citation and nothing else.
_IN_COMMENT = re.compile(
    rf"^\s*{_COMMENT}\s*(?:{_LABEL}: *[`\[]?({_ID})[`\]]?|(?:see )?{_POINTER}\]?)"
    r"\.?\s*(?:-->|\*/)?\s*$",
    re.I,
)
# In a file known to be a guard, also in running text, where a hyphen tells an id from a word.
_IN_TEXT = re.compile(
    rf"{_POINTER}|(?<![\w-])(?:{_LABEL}|LESSONS\.md)"
    rf"(?: *[:=] *[`\"'\[]?| [`\[(])((?=\w+-\w){_ID})"
    rf"|\b(?:lesson|incident[ _-]id|LESSONS\.md) ((?=\w+-\w)[\w-]++)(?! \w)",
    re.I,
)


def broken_link(lesson: Lesson, ledger: Path) -> str | None:
    """Why a shipped guard cannot be traced to its lesson, if it cannot."""
    guard, text = read_guard(lesson.guard), guard_text(lesson.guard, ledger)
    if not guard or text is None:
        return f"is shipped, but {missing_guard(lesson.guard, ledger)}"
    if guard.line and guard.line > (lines := len(text.splitlines())):
        return f"its guard {lesson.guard} does not exist: the file ends at line {lines}"
    names = "|".join(map(re.escape, (lesson.id, *lesson.aliases)))
    if not re.search(rf"(?<![\w-])(?:{names})(?!-?\w)", text, re.I):
        return f"its guard {lesson.guard} does not mention it; add a comment `lesson: {lesson.id}`"
    return None


def unknown_citations(lessons: Sequence[Lesson], ledger: Path) -> Iterator[str]:
    """A message for each place that cites an id which the ledger lacks."""
    known = {name.casefold() for lesson in lessons for name in (lesson.id, *lesson.aliases)}
    guards = {guard for lesson in lessons if (guard := read_guard(lesson.guard))}
    named = {path for guard in guards if (path := guard_file(guard, ledger))}
    root = root_of(ledger)
    try:
        others = _mentioning_lessons(ledger)
    except CannotJudge as error:
        others = set()
        yield f"only the guards that the ledger names were searched for ids: {error}"
    for path in sorted(named | others):
        if path.resolve() == ledger.resolve():
            continue
        shown = path.relative_to(root) if path.is_relative_to(root) else path
        for number, line in enumerate((text_of(path) or "").split("\n"), 1):
            found = [
                *_IN_COMMENT.finditer(line),
                *(_IN_TEXT.finditer(line) if path in named else ()),
            ]
            for id in dict.fromkeys(match[match.lastindex or 0] for match in found):
                if id.casefold() not in known:
                    yield f"{shown}:{number} cites {id}, which is not in the ledger"


def _mentioning_lessons(ledger: Path) -> set[Path]:
    """Finds the guards whose lesson is gone, which the ledger no longer names."""
    root = repository_of(ledger)
    if root is None:
        return set()
    pattern = r"(lessons?|incident)([ _-]id)?:|LESSONS\.md"
    # Markdown is left out: there, such a line is a heading or an example.
    found = git(root, "grep", "-lzIiE", "--untracked", pattern, "--", ":!*.md", may_fail=True)
    paths = {root / name for name in found.split("\0") if name}
    return {path for path in paths if not _under_another_ledger(path, ledger, root)}


def _under_another_ledger(path: Path, ledger: Path, root: Path) -> bool:
    nearby = (folder / ledger.name for folder in path.parents if folder.is_relative_to(root))
    return not next(filter(Path.is_file, nearby), ledger).samefile(ledger)
