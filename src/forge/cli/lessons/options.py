"""The flags that several `forge lessons` commands share."""

from datetime import date
from pathlib import Path
from typing import Annotated, Any

import typer

from forge.cli.output.terminal import tell
from forge.lessons.ledger import times
from forge.lessons.ledger.file import home_ledger, locate

Text = str | None


def text_option(name: str, help: str, metavar: str = "TEXT") -> Any:
    return typer.Option(name, help=help, metavar=metavar, show_default=False)


File = Annotated[
    Text, text_option("--file", "The ledger. Default: LESSONS.md at the root.", "PATH")
]
Id = Annotated[str, typer.Argument(metavar="ID", help="The lesson's id.")]
Today = Annotated[Text, text_option("--today", "Act as if it were this day.", "DATE")]


def day_or(given: Text, default: date) -> date:
    return times.day(times.given_time(given, "--today")) if given else default


def ledger_to_read(file: Text) -> Path:
    path = locate(file)
    if not path.exists():
        tell(f"There is no ledger at {path} yet.")
    elif not file and (other := home_ledger()).exists() and not other.samefile(path):
        tell(f"This is the repository's ledger. FORGE_HOME has another: --file {other}")
    return path
