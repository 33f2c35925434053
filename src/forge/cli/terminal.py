"""Print text that came from users, models and other programs."""

import json
import re
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
# These could move the cursor or recolour the terminal; surrogates cannot be printed at all.
UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: str) -> str:
    return UNPRINTABLE.sub("\ufffd", text.replace("\r\n", "\n"))


def say(text: str) -> None:
    encoding = sys.stdout.encoding
    print(printable(text).encode(encoding, "backslashreplace").decode(encoding))


def tell(text: str) -> None:
    print(printable(text), file=sys.stderr)


def say_json(document: object) -> None:
    print(json.dumps(document, indent=2))


def say_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Columns that line up. Nothing is cut or wrapped, so that an id can be copied."""
    lines = [[" ".join(str(cell).split()) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        say("  ".join(map(str.ljust, line, widths)).rstrip())
