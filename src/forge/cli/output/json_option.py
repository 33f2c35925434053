"""The option that every reporting command has. Apart, so that printing need not load Typer."""

from typing import Annotated

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
