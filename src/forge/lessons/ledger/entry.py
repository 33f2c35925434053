"""One entry's text, and edits to it that leave every other character as its author wrote it."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from forge.lessons.ledger.fields import SECTIONS, Field, find_fields
from forge.lessons.ledger.markdown import HIDDEN, SPACE, end_of_line, gap_after, hide_code
from forge.lessons.ledger.text import escape_block, escape_inline, unescape_block, unescape_inline
from forge.lessons.ledger.times import TIME

HEADING = re.compile(
    rf" {{0,3}}##{SPACE}+(?P<time>{TIME})(?![\w:]){SPACE}*"
    rf"(?:\\?\[`?(?P<id>[^\]\n`\\]+)`?\\?\])?{SPACE}*(?P<title>[^\r\n\0]*)"
)
KNOWN_SECTION = re.compile(
    rf"\n {{0,3}}#{{3,6}}{SPACE}+[*_]*"
    r"(?:(?P<root_cause>root[ \xa0_-]?cause)|(?P<fix>fix)"
    r"|(?P<prevention>(?:recurrence[ \xa0_-])?prevention)|(?P<recurrence>recurrences?))"
    r"[*_: \xa0\t#\r\0]*+$",
    re.I | re.M,
)
_SUBHEADING = re.compile(rf"\n {{0,3}}(#{{3,6}}){SPACE}+([^\r\n]*)")
_PARAGRAPH = re.compile(r"^[ \t]*+[^\r\n]+(?:\r?\n[ \t]*+[^\r\n]+)*", re.M)
_BULLET = re.compile(
    rf"^ ?(?P<mark>[-*+•]|\d+[.)]){SPACE}+[*_`]*(?P<time>{TIME})[*_`]*"
    r"(?:[ \xa0]\(occurrence[ \xa0](?P<key>[^\s)]+)\))?"
    r"(?P<note>[^\r\n]*(?:\r?\n[ \t]{2,}+\S[^\r\n]*)*)",
    re.M,
)


class Part(NamedTuple):
    """The body under one subheading. The fields and the notes beside them are the part named ''."""

    title: str
    start: int
    end: int


@dataclass(frozen=True)
class Entry:
    text: str
    newline: str = "\n"

    @cached_property
    def view(self) -> str:
        return hide_code(self.text).view

    @cached_property
    def heading(self) -> re.Match[str]:
        found = HEADING.match(self.view)
        assert found, "an entry starts with its heading"
        return found

    @property
    def title(self) -> str:
        return unescape_inline(self.heading["title"].strip())

    @cached_property
    def fields(self) -> dict[str, Field]:
        first = KNOWN_SECTION.search(self.view)
        return find_fields(self.text, self.view, first.start() if first else len(self.view))

    @cached_property
    def parts(self) -> dict[str, Part]:
        parts: dict[str, Part] = {}
        name, title, start = "", "", end_of_line(self.view, 0)
        seen: Counter[str] = Counter()
        for found in _SUBHEADING.finditer(self.view):
            known = KNOWN_SECTION.match(self.view, found.start())
            if known or len(found[1]) == 3:
                parts[name] = Part(title, start, found.start() + 1)
                title, start = self.text[slice(*found.span(2))], end_of_line(self.view, found.end())
                name = str(known.lastgroup) if known else f"#{title.strip().lower()}"
                seen[name] += 1
                name += f"\n{seen[name]}" * (seen[name] > 1)
        return parts | {name: Part(title, start, len(self.text))}

    @cached_property
    def bullets(self) -> list[re.Match[str]]:
        part = self.parts.get("recurrence")
        return list(_BULLET.finditer(self.view, part.start, part.end)) if part else []

    def value(self, name: str) -> str:
        return self.fields[name].value if name in self.fields else ""

    def section(self, name: str) -> str:
        part = self.parts.get(name)
        return unescape_block(self.text[part.start : part.end].strip()) if part else ""

    def paragraphs(self, name: str) -> list[tuple[int, int]]:
        """The spans of a part's paragraphs, leaving out fields and occurrences."""
        if name not in self.parts:
            return []
        _, start, end = self.parts[name]
        taken = [(field.start, field.end) for field in self.fields.values()]
        taken += [bullet.span() for bullet in self.bullets]
        spans: list[tuple[int, int]] = []
        for stop, resume in [*sorted(s for s in taken if start <= s[0] < end), (end, end)]:
            spans += [found.span() for found in _PARAGRAPH.finditer(self.view, start, stop)]
            start = resume
        return spans

    def spliced(self, start: int, end: int, text: str) -> "Entry":
        added = re.sub(r"\r\n?|\n", self.newline, text)
        return Entry(self.text[:start] + added + self.text[end:], self.newline)

    def without(self, start: int, end: int) -> "Entry":
        return self.spliced(start, end_of_line(self.view, end), "")

    def with_title(self, title: str) -> "Entry":
        start = self.heading.start("title")
        space = "" if self.text[start - 1] in " \t" else " "
        end = start + len(self.heading["title"].rstrip())
        return self.spliced(start, end, space + escape_inline(title))

    def with_field(self, name: str, value: str, note: str | None = None) -> "Entry":
        """Set a field, keeping the note after it. An empty value removes a line with no note."""
        old = self.fields.get(name)
        if old is None:
            if not value:
                return self
            last = max(self.fields.values(), key=lambda field: field.end)
            lead = re.match(r"[ \t]*(?:[-*+•] +)?", self.text[last.start :])
            line = f"{lead[0] if lead else ''}**{name}:** {escape_inline(value)}{note or ''}"
            continued = re.compile(r"(?:\r?\n[ \t]{2,}+\S[^\r\n]*)*").match(self.view, last.end)
            at = continued.end() if continued else last.end
            return self.spliced(at, at, f"\n{line}")
        note = old.note if note is None else note
        if not value and not note.strip():
            return self.without(old.start, old.end)
        if (value, note) == (old.value, old.note):
            return self
        space = "" if self.text[old.value_start - 1] in " \t" else " "
        return self.spliced(old.value_start, old.end, space + escape_inline(value or "none") + note)

    def statement(self, name: str) -> tuple[int, int] | None:
        """The span of a section's first paragraph of prose. What follows it is notes."""
        for start, end in self.paragraphs(name):
            prose = self.view[start:end].partition(HIDDEN)[0].rstrip()
            if prose:
                return start, start + len(prose)
        return None

    def with_section(self, name: str, text: str) -> "Entry":
        span = self.statement(name)
        written = escape_block(text)
        return self.spliced(*span, written) if span else self.with_paragraph(name, written)

    def with_paragraph(self, name: str, markdown: str, title: str = "") -> "Entry":
        """Add Markdown at the end of a part, and the part itself if it is missing."""
        if name in self.parts:
            return self._with_block(self.parts[name].end, markdown)
        order = list(SECTIONS)
        later = order[order.index(name) + 1 :] if name in order else []
        following = [self.parts[other].start for other in later if other in self.parts]
        at = self.view.rfind("\n", 0, min(following) - 1) + 1 if following else len(self.text)
        return self._with_block(at, f"### {SECTIONS.get(name, title)}\n\n{markdown}")

    def with_bullets(self, bullets: Sequence[str]) -> "Entry":
        """Add occurrences, each given without its bullet mark."""
        if not bullets:
            return self
        last = self.bullets[-1] if self.bullets else None
        mark = last["mark"] if last else "-"
        lines = "\n".join(f"{mark} {bullet}" for bullet in bullets)
        if last:
            return self.spliced(last.end(), last.end(), f"\n{lines}")
        if "recurrence" not in self.parts:
            return self.with_paragraph("recurrence", lines)
        # Straight under the heading: what follows it may be free text that ends the file.
        return self._with_block(self.parts["recurrence"].start, lines)

    def _with_block(self, at: int, markdown: str) -> "Entry":
        before, after = self.text[:at], self.text[at:]
        spaced = after[:1] not in ("", "\r", "\n") or (not after and not gap_after(before, "\n"))
        return self.spliced(at, at, gap_after(before, "\n") + markdown + "\n" * (1 + spaced))


def bullet(time: str, key: str, note: str) -> str:
    return " ".join(filter(None, [time, key and f"(occurrence {key})", escape_inline(note)]))


def new_entry(
    time: str, title: str, fields: Mapping[str, str], sections: Mapping[str, str], newline: str
) -> Entry:
    lines = [f"## {time} [{fields['incident_id']}] {escape_inline(title)}", ""]
    lines += [f"- **{name}:** {escape_inline(value)}" for name, value in fields.items()]
    for name, heading in SECTIONS.items():
        lines += ["", f"### {heading}"]
        if name != "recurrence":
            lines += ["", escape_block(sections.get(name, "tbd"))]
    return Entry("", newline).spliced(0, 0, "\n".join(lines) + "\n")
