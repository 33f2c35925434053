"""The `forge` command. It imports only the module of the command that was asked for."""

import gc
import os
import sys
from importlib import import_module
from typing import TYPE_CHECKING, Annotated, NoReturn

from forge import __version__
from forge.cli.boundary import run_guarded

if TYPE_CHECKING:
    import typer

# module in forge.cli -> the commands that its `app` holds, each with its line in `forge --help`
COMMANDS: dict[str, dict[str, str]] = {
    "drills.commands": {
        "e2e": "Start a service, put a fault in, grade a fix, and stop it again.",
        "incident": "Run a drill on a stack that is up.",
        "quiesce": "Wipe what earlier runs left, and wait until no alert is active.",
        "arm": "Put the fault in, and wait for its alert. Its halves are arm-regress and arm-fire.",
        "arm-regress": "The first half of arm: check the healthy service, and put the fault in.",
        "arm-fire": "The second half of arm: wait until the alert fires and users are harmed.",
        "agent": "Open a shell on the armed incident, in the sandbox.",
        "agent-up": "Put the fault in, and open a shell in which you can fix it.",
        "run": "Grade your fix, or hand the incident to an agent and grade that.",
        "auto": "Run a drill that tries a known fix, then an agent, then asks a person.",
    },
    "drills.verify": {"verify": "Grade a run again from its timeline, and check its record."},
    "drills.stacks": {
        "doctor": "Say what is missing, and how to get it.",
        "menu": "List the bundled use cases, or the scenarios of one.",
        "status": "Show what is running, with its addresses and alerts.",
        "setup": "Get and build what a use case needs, as other commands do. Also: forge-up.",
        "forge-up": "Another name for setup.",
        "up": "Start the services, Prometheus and the load, and leave them running. Also: fresh.",
        "fresh": "Another name for up.",
        "down": "Stop all that `up` started.",
    },
    "scaffold": {
        "init": "Write a use case around a service of your own.",
        "traffic": "Turn a HAR file or an access log into the load.",
        "scenario": "Generate scenarios, or turn a past fix into one.",
    },
    "schema": {"schema": "List the keys of Forge's files, or print their JSON Schema."},
    "authoring": {
        "certify": "Check that sound fixes pass a use case, and harmful ones fail.",
        "rules-lint": "Check a use case's alert rules against its scenarios.",
    },
    "campaign.commands": {"campaign": "Compare agents over many drills."},
    "adapters": {
        "mcp": "Serve one incident to an agent over MCP.",
        "export": "Write a use case's scenarios as tasks for another harness.",
    },
    "dashboard": {
        "dashboard": "Start drills and read their results in a browser.",
        "report": "Write a run's page as one HTML file, for a postmortem.",
    },
    "watch": {"watch": "Fix production alerts, with a person's approval."},
    "guard": {
        "guard": "Turn an incident's lesson into a test in CI.",
        "judge": "Have a model compare a run's analysis with the real cause.",
    },
    "lessons.commands": {"lessons": "Keep LESSONS.md: what breaks twice gets a guard."},
    "assets.commands": {"assets": "Audit generated images against their lore, and fix them."},
    "skills": {"skills": "List, show or forget the known fixes."},
    "review": {"review": "Accept or dismiss what waits for a person."},
}


def summary(command: str) -> str:
    return next(commands[command] for commands in COMMANDS.values() if command in commands)


def build(asked: str | None) -> "typer.Typer":
    import typer

    from forge.cli.help import CommandsByJob

    def show_version(asked: bool) -> None:
        if asked:
            print(f"forge {__version__}")
            raise typer.Exit

    option = typer.Option(
        "--version", callback=show_version, is_eager=True, help="Show the version."
    )

    def root(version: Annotated[bool, option] = False) -> None:
        """Forge makes incidents from your service, and tells you whether a fix really worked."""

    app = typer.Typer(
        cls=CommandsByJob,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback()(root)
    completing = "_FORGE_COMPLETE" in os.environ
    for module, commands in COMMANDS.items():
        if asked in commands or completing:
            app.add_typer(import_module(f"forge.cli.{module}").app)
            continue
        for name, line in commands.items():
            app.command(name, help=line)(lambda: None)
    return app


def main() -> NoReturn:
    # Imports make many objects and no garbage, and collecting would take a sixth of their time.
    gc.set_threshold(50_000)
    # These run in hooks, and loading Typer would take longer than all the rest of them.
    if sys.argv[1:3] == ["lessons", "log"]:
        from forge.cli.lessons.write import log

        run_guarded(lambda: log(sys.argv[3:]))
    if sys.argv[1:3] == ["lessons", "hook"]:
        from forge.cli.lessons.hook import hook

        run_guarded(lambda: hook(sys.argv[3:]))
    asked = next((word for word in sys.argv[1:] if not word.startswith("-")), None)
    run_guarded(lambda: build(asked)(prog_name="forge"))
