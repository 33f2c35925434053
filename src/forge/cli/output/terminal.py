"""Print text that came from users, models and other programs."""

import json
import re
import sys
from collections.abc import Sequence

# A log or an agent's output could otherwise move the cursor and repaint the verdict.
UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
# For --json: what a command that fails has found out, and whether it has printed its document.
known: dict[str, object] = {}
printed = False


def printable(text: str) -> str:
    return UNPRINTABLE.sub("\ufffd", text.replace("\r\n", "\n"))


def say(text: str, end: str = "\n") -> None:
    print(printable(text), end=end)


def tell(text: str) -> None:
    print(printable(text), file=sys.stderr)


def say_json(document: object) -> None:
    global printed
    printed = True
    print(json.dumps(document, indent=2), flush=True)


def say_rows(rows: Sequence[Sequence[str]], indent: str = "") -> None:
    """Columns that line up. Nothing is cut or wrapped, so that an id can be copied."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        say(indent + "  ".join(map(str.ljust, row, widths)).rstrip())


def say_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    say_rows([[" ".join(str(cell).split()) for cell in row] for row in (header, *rows)])
