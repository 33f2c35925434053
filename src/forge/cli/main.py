"""The `forge` command. It imports only the module of the command that was asked for."""

import os
import sys
from importlib import import_module
from typing import Annotated, NoReturn

import typer

from forge import __version__
from forge.cli.boundary import run_guarded

# module in forge.cli -> the commands that its `app` holds, each with its line in `forge --help`
COMMANDS: dict[str, dict[str, str]] = {
    "lessons": {"lessons": "Keep LESSONS.md: what breaks twice gets a guard."},
    "assets": {"assets": "Audit generated images against their lore, and mend them."},
    "skills": {"skills": "List, show or forget the known fixes."},
    "review": {"review": "Decide on what the ladder left for a person."},
}


def _show_version(asked: bool) -> None:
    if asked:
        print(f"forge {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Forge closes the loop on failures: detect, fix, prove, learn."""


def build(asked: str | None) -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback()(_root)
    completing = "_FORGE_COMPLETE" in os.environ
    for module, commands in COMMANDS.items():
        if asked in commands or completing:
            app.add_typer(import_module(f"forge.cli.{module}").app)
            continue
        for name, summary in commands.items():
            app.command(name, help=summary)(lambda: None)
    return app


def main() -> NoReturn:
    asked = next((word for word in sys.argv[1:] if not word.startswith("-")), None)
    run_guarded(lambda: build(asked)(prog_name="forge"))
