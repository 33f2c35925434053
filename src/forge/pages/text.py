"""Others' text on a page: diffs by line and by word, and Markdown that loses no character."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Any

from markdown_it import MarkdownIt
from markupsafe import Markup

HUNK = re.compile(r"@@ -\d+(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))? @@")


def diff_lines(patch: str) -> Iterator[tuple[str, str]]:
    """Each with its CSS class. Only a hunk's counts tell a removed `-- note` from a file's name."""
    old = new = 0
    for line in patch.removesuffix("\n").split("\n"):
        if (old > 0 or new > 0) and line[:1] in ("", " ", "+", "-"):
            old, new = old - (line[:1] != "+"), new - (line[:1] != "-")
        elif hunk := HUNK.match(line):
            old, new = (int(count or 1) for count in hunk.groups())
        elif line.startswith(("diff ", "index ", "+++ ", "--- ")):
            yield "file", line
            continue
        yield {"+": "good", "-": "bad", "@": "plain"}.get(line[:1], ""), line.removesuffix("\r")


def marked(first: str, second: str) -> list[list[tuple[bool, str]]]:
    """Each of the two in pieces, with whether the other lacks that piece."""
    old, new = (re.findall(r"\w+|\W", it) for it in (first, second))
    steps = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    return [
        [(tag != "equal", "".join(old[at:to])) for tag, at, to, _, _ in steps if at < to],
        [(tag != "equal", "".join(new[at:to])) for tag, _, _, at, to in steps if at < to],
    ]


def markdown(text: str) -> Markup:
    return Markup(_MARKDOWN.render(text))


def _emphasis(renderer: Any, tokens: Any, at: int, options: Any, env: Any) -> str:
    """Only `**` is taken for markup: `__init__.py` and `2*3*4` are far likelier than italics."""
    if tokens[at].markup == "**":
        return str(renderer.renderToken(tokens, at, options, env))
    return str(tokens[at].markup)


# Strangers write these texts, so they may be formatted, but link to nothing and fetch nothing.
_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable("table")
_MARKDOWN.disable(["image", "link", "autolink", "reference", "escape", "entity"])
for _name in ("em_open", "em_close", "strong_open", "strong_close"):
    _MARKDOWN.add_render_rule(_name, _emphasis)
