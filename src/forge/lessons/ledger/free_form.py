"""The lessons in a ledger's free text: sections, list items and table rows. They are only read."""

import re
import zlib
from collections import Counter
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

from forge.lessons.ledger.fields import ID
from forge.lessons.ledger.file import PREAMBLE, Ledger
from forge.lessons.ledger.markdown import HIDDEN, SPACE, count_lines, hide_code
from forge.lessons.ledger.text import one_line, shorten
from forge.lessons.ledger.times import TIME, read_time

_HEADING = re.compile(
    rf"^ {{0,3}}(?P<marks>#{{1,6}}){SPACE}+(?P<title>[^\r\n]*)"
    r"|^(?<![^\r\n]\n)(?<![^\r\n]\r\n)(?P<over>[^\s*+#|-][^\n]*)\n(?P<under>===+|---+)[ \t\r]*$",
    re.M,
)
_MARK = rf" ?(?:[-*+•]|\d+[.)]){SPACE}+"
# An item goes on through indented lines, and through a wrapped line that is not indented.
_ITEM = re.compile(rf"^{_MARK}.*(?:\n(?:[\r\n]*(?:  |\t)|(?!{_MARK})\w).*)*", re.M)
_ROWS = re.compile(r"^[ :-]*+\|[| :]*+-[| :-]*+\r?\n((?:\|[^\n]*\n?)+)", re.M)
_LINE = re.compile(r"[^\r\n]+")
_PARAGRAPH = re.compile(r"^[ \t]*+[^\r\n]+(?:\r?\n[ \t]*+[^\r\n]+)*", re.M)
_LABEL = re.compile(r"^(?:[^\w\n]|\d)*(\w[\w ]{0,24}?)[*_ ]*[:\uff1a]", re.M)
_LINK = re.compile(r"\[([^\]\n]{0,500}+)\]\([^)\n]{0,2000}+\)")
_LINK_WITHIN = re.compile(r"\[[^\]\n]{0,500}+\]\(#[^)\n]{0,500}+\)")
_FRONT_MATTER = re.compile(r"---\r?\n\w+:.*?\n---", re.S)
_NAMED = re.compile(
    rf"(?P<time>{TIME})[ \xa0:\u2013\u2014-]*\\?\[`?(?P<id>{ID.pattern})`?\\?\](?!\()"
)
# What people call the parts of one lesson. In any language, a name that repeats is one too.
_PARTS = re.compile(
    r"(?:the )?(?:problem|symptom|issue|mistake|error|context|date|impact|(?:root )?cause|why.*"
    r"|what (?:happened|went wrong)|(?:what|how) (?:we|i|it) .*|fix|solution|resolution"
    r"|(?:recurrence )?prevention|recurrence|rule|lesson|takeaway|example|files?)"
)


class FreeForm(NamedTuple):
    id: str  # The one in its heading, else made from its title.
    title: str
    text: str
    under: str  # The heading over its list or table.
    line: int
    time: str | None
    named: bool  # Whether it has the heading of an entry, with a date and an id.
    is_intro: bool  # The words that open the file. They are searched, and no more.


class _Section(NamedTuple):
    level: int
    title: str
    start: int
    body: int
    end: int


def free_forms(ledger: Ledger) -> list[FreeForm]:
    found: list[FreeForm] = []
    taken: dict[str, int] = {}
    line = 1
    for is_entry, blocks in groupby(ledger.blocks, lambda block: bool(block.id)):
        text = "".join(block.text for block in blocks)
        read = 0
        for title, heading, start, end, is_intro in (
            () if is_entry else _lessons(text, first=line == 1)
        ):
            line, read = line + count_lines(text[read:start]), start
            named, dated = _NAMED.match(title), re.search(TIME, f"{title} {heading}")
            title = _plain(title[named.end() :] if named else title)
            id = named["id"] if named else _unused(_slug(title), taken)
            written = re.sub(r"\r\n?", "\n", text[start:end]).rstrip(
                "\n -_*=" if heading else "\n "
            )
            time = read_time(dated[0]) if dated else None
            found.append(
                FreeForm(id, title or id, written, heading, line, time, bool(named), is_intro)
            )
        line += count_lines(text[read:])
    return found


def _lessons(text: str, first: bool) -> Iterator[tuple[str, str, int, int, bool]]:
    """Each one's title, the heading that it is under, its span, and whether it is the intro."""
    view = hide_code(text).view
    ours = [*PREAMBLE.splitlines()[-2:], *_FRONT_MATTER.findall(view[:2000])[: view[:3] == "---"]]
    for words in ours if first else ():
        view = view.replace(words, " " * len(words), 1)
    labels = Counter(label.casefold() for label in _LABEL.findall(view))
    sections = _sections(view)
    for n, (level, title, start, body, end) in enumerate(sections):
        opening = first and n == 0 and level <= 1 and not _NAMED.match(title)
        items = [] if _is_one_lesson(title) else _listed(view, body, end, labels, opening)
        # A heading that is a sentence, over a few points, is one lesson and no list of them.
        is_sentence = len(_plain(title).split()) > 3 and not opening
        if opening or len(items) > 4 * is_sentence:
            gaps = zip(
                [body, *(it[1] for it in items)], [*(it[0] for it in items), end], strict=True
            )
            prose = {it.span() for gap in gaps for it in _PARAGRAPH.finditer(view, *gap)}
            opens = opening and (bool(items) or len(sections) > 1)
            for span in sorted([*items, *prose]):
                if _has_words(view[slice(*span)]):
                    yield one_line(text[slice(*span)]), title[:500], *span, opens and span in prose
            continue
        has_body = _has_words(view[body:end]) or re.search("```|~~~", text[body:end])
        has_sections = n + 1 < len(sections) and sections[n + 1].level > level
        if has_body or (not has_sections and (is_sentence or _is_one_lesson(title))):
            yield title or one_line(text[body:end]), "", start, end, False


def _sections(view: str) -> list[_Section]:
    """A heading such as `Fix` starts no section of its own."""
    headings = [
        _Section(
            len(it["marks"] or "") or 1 + (it["under"][0] == "-"),
            (it["title"] or it["over"] or "").replace(HIDDEN, "").strip(" \t\r#"),
            *it.span(),
            len(view),
        )
        for it in _HEADING.finditer(view)
    ]
    names = Counter(_plain(it.title).casefold() for it in headings)
    kept: list[_Section] = []
    for it in headings:
        name = _plain(it.title).casefold()
        is_part = name and (names[name] > 1 or _PARTS.fullmatch(name))
        if not (kept and it.level > kept[-1].level and is_part and not _is_one_lesson(it.title)):
            kept.append(it)
    if view[: kept[0].start if kept else None].strip(f" \r\n{HIDDEN}"):
        kept.insert(0, _Section(0, "", 0, 0, len(view)))
    return [it._replace(end=after.start) for it, after in pairwise(kept)] + kept[-1:]


def _is_one_lesson(heading: str) -> bool:
    """Whether it is dated or numbered, and names its subject: its list is then its details."""
    marked = re.match(rf"\W*(?:{TIME}|(?:lesson\W*|L-?)\d+)", heading, re.I)
    return bool(marked and re.search(r"\w", heading[marked.end() :]))


def _listed(
    view: str, start: int, end: int, labels: Counter[str], opening: bool
) -> list[tuple[int, int]]:
    """The items and rows of a section that is a list of lessons, and not one lesson."""
    items = [found.span() for found in _ITEM.finditer(view, start, end)]
    for table in _ROWS.finditer(view, start, end):
        items += [row.span() for row in _LINE.finditer(view, *table.span(1))]
    named = Counter(label.casefold() for label in _LABEL.findall(view, start, end))
    parts = {label for label in named if _PARTS.fullmatch(label) or labels[label] > 2}
    mostly = (
        len(items) > 1
        and sum(stop - begin for begin, stop in items) > len(view[start:end].strip()) * 0.7
    )
    # One lesson names each of its parts once.
    has_parts = len(parts) > 1 and all(named[label] == 1 for label in parts)
    return sorted(items) if (mostly or opening) and not has_parts else []


def _has_words(view: str) -> bool:
    """Not a table of contents, a table's head, or a line that leads to a list."""
    if "\n" not in view and view.rstrip("*_ \r").endswith(":"):
        return False
    is_table_head = view.count("\n") == 1 and re.search(r"\n[ :-]*+\|[| :-]*+\s*$", view)
    return not is_table_head and bool(re.search(r"[^\W\d_]", _LINK_WITHIN.sub("", view)))


def _plain(title: str) -> str:
    title = re.sub(r"^(?:[-*+•]|\d+[.)])\s+|\*\*|`", "", _LINK.sub(r"\1", title))
    title = re.sub(rf"^\W*{TIME}[\])]?", "", title)
    return shorten(title.strip(" \xa0|:-\u2013\u2014"), 100)


def _slug(title: str) -> str:
    """It depends on the title alone, so it stays with its lesson as others come and go."""
    words = re.findall(r"[^\W_]+", title.lower())
    whole, short = "-".join(words), "-".join(words[:5])[:35].strip("-")
    return (
        f"{short}-{zlib.crc32(whole.encode()) % 2**16:04x}" if short != whole else whole or "lesson"
    )


def _unused(slug: str, taken: dict[str, int]) -> str:
    """`taken` has each id that is in use, with the last number that was put after it."""
    id = slug
    while id in taken:
        taken[slug] += 1
        id = f"{slug}-{taken[slug]}"
    taken[id] = 1
    return id
