"""`forge watch`: live incidents."""

import sys
import time
from contextlib import suppress
from typing import Annotated

import typer

from forge.cli.drills.options import LadderOptions
from forge.cli.drills.verbs import UseCaseName, verb
from forge.cli.output.json_option import AsJson
from forge.cli.output.terminal import printable, say, say_json, say_table
from forge.errors import BadInput
from forge.incident.progress import Progress
from forge.usecase.live.loading import load_live
from forge.usecase.locate import Location, locate
from forge.watch import watching
from forge.watch.incident import stamp

app = typer.Typer()
Listen = Annotated[
    str | None,
    typer.Option(
        metavar="HOST:PORT",
        help=f"For Alertmanager's webhook. [default: {watching.DEFAULT_ADDRESS}, unless --poll]",
    ),
]
Poll = Annotated[bool, typer.Option("--poll", help="Ask Prometheus what is firing.")]
ProposeOnly = Annotated[bool, typer.Option("--propose-only", help="Make branches; never deploy.")]
List = Annotated[bool, typer.Option("--list", help="Show the incidents, and exit.")]


class Log(Progress):
    """One dated entry for each thing that happens. Only an entry's first line is flush left."""

    def note(self, text: str) -> None:
        with suppress(OSError):
            entry = printable(text).rstrip().replace("\n", "\n    ")
            sys.stderr.write(f"{stamp(time.time())} {entry}\n")
            sys.stderr.flush()

    def warn(self, text: str) -> None:
        self.note(f"warning: {text}")


@verb(app, "watch")
def watch(
    use_case: UseCaseName,
    listen: Listen = None,
    poll: Poll = False,
    propose_only: ProposeOnly = False,
    list_only: List = False,
    *,
    choice: LadderOptions,
    as_json: AsJson = False,
) -> None:
    location = locate(use_case)
    if list_only:
        return _list(location, as_json)
    if as_json:
        raise BadInput("--json goes with --list. A running watch has GET /incidents.")
    if choice.kind != "ladder":
        raise BadInput(f"watch runs the ladder, so it takes no --runner {choice.kind}.")
    return watching.watch(
        load_live(location), choice, Log(), listen=listen, poll=poll, propose_only=propose_only
    )


def _list(location: Location, as_json: bool) -> None:
    found = watching.incidents(location)
    if as_json:
        return say_json([incident.document() for incident in found])
    if not found:
        return say(f"{location.name} has had no live incident.")
    rows = [(it.id, it.alert, it.state, it.run_id or "-", it.detail[:100]) for it in found]
    return say_table(("ID", "ALERT", "STATE", "RUN", "DETAIL"), rows)
