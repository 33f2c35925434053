"""Which parts of a Markdown file are code or comment, and so can hold no entry.

A full parser takes longer than `log` may, and gives no offsets for edits that keep every byte.
"""

import re
from typing import NamedTuple

HIDDEN = "\0"
# Between the words of a line. Text pasted from a wiki or a chat brings no-break spaces.
SPACE = r"[ \t\xa0\u202f\u3000]"

_OPENER = re.compile(r"```+|~~~+|<!--|<pre\b")
_FENCE_LEAD = re.compile(r" {0,3}((?:[-*+]|\d+[.)]) +)?")
_COMMENT_MARK = re.compile(r"<!--|-->")


class VisibleText(NamedTuple):
    """`view` is as long as the text, with code and comments overwritten by HIDDEN."""

    view: str
    unclosed_at: int | None = None
    closer: str = ""


def hide_code(text: str) -> VisibleText:
    view = re.sub(r"\r(?!\n)", "\n", text) if "\r" in text else text
    pieces: list[str] = []
    done = position = counted = backticks = 0
    while opener := _OPENER.search(view, position):
        start, position = opener.span()
        # Those before it in its line. The count goes on from the last mark, as a line may be long.
        _, newline, since = view[counted:start].rpartition("\n")
        backticks, counted = since.count("`") + (0 if newline else backticks), start
        end = _end_of(opener, view, in_backticks=backticks % 2 == 1)
        if end == start:
            continue
        pieces += view[done:start], HIDDEN * ((end or len(view)) - start)
        if end is None:
            indent = " " * len(_lead(view, start)) if opener[0][0] in "`~" else ""
            closer = {"<!--": "-->", "<pre": "</pre>"}.get(opener[0], opener[0])
            return VisibleText("".join(pieces), start, indent + closer)
        done = position = end
    return VisibleText("".join([*pieces, view[done:]]))


def _lead(view: str, start: int) -> str:
    """What stands before a mark in its line, as far back as an indent or a bullet can reach."""
    return view[max(0, start - 100) : start].rpartition("\n")[2]


def _end_of(opener: re.Match[str], view: str, in_backticks: bool) -> int | None:
    """Where the hidden span ends: None if it never does, its own start if it opens nothing."""
    mark, start = opener[0], opener.start()
    lead = _lead(view, start)
    if mark[0] in "`~":
        return _end_of_fence(opener, view, lead)
    if len(lead) <= 3 and not lead.strip(" "):
        closer = "-->" if mark == "<!--" else "</pre>"
        found = view.find(closer, start + 2)
        return None if found < 0 else found + len(closer)
    if mark == "<pre" or in_backticks:
        return start
    # Prose may only mention the mark, so in mid-line it counts only when plainly closed.
    closed = _COMMENT_MARK.search(view, opener.end())
    if not closed or closed[0] != "-->":
        return start
    same_line = "\n" not in view[start : closed.end()]
    return closed.end() if same_line or not _rest(view, closed.end()).strip() else start


def _end_of_fence(opener: re.Match[str], view: str, lead: str) -> int | None:
    mark = opener[0]
    placed = _FENCE_LEAD.fullmatch(lead)
    if not placed or (mark[0] == "`" and "`" in _rest(view, opener.end())):
        return opener.start()
    closer = rf"\n {{0,{len(lead) + 3}}}{mark[0]}{{{len(mark)},}}(?=[ \t\r]*$)"
    # A fence that opens a list item also ends with that item.
    pattern = rf"{closer}|(?=\r?\n\S)" if placed[1] else closer
    closed = re.compile(pattern, re.M).search(view, opener.end())
    return closed.end() if closed else None


def _rest(view: str, position: int) -> str:
    return view[position : end_of_line(view, position)]


def end_of_line(view: str, position: int) -> int:
    """The offset just past the line that holds `position`."""
    return view.find("\n", position) + 1 or len(view)


def count_lines(text: str) -> int:
    return text.count("\n") + text.count("\r") - text.count("\r\n")


def newline_of(text: str) -> str:
    """The line ending that most of the text uses."""
    crlf = text.count("\r\n")
    counts = {"\n": text.count("\n") - crlf, "\r\n": crlf, "\r": text.count("\r") - crlf}
    return max(counts, key=counts.__getitem__)


def gap_after(text: str, newline: str) -> str:
    """What to add to `text` so that a new block can follow it, after an empty line."""
    tail = text[-4:].replace("\r\n", "\n").replace("\r", "\n")
    if not text or tail.endswith("\n\n"):
        return ""
    return newline if tail.endswith("\n") else newline * 2
