"""`forge verify`, which needs nothing of a stack."""

from typing import Annotated

import typer

from forge import home
from forge.cli.drills.verbs import ScenarioId, UseCaseName, verb
from forge.cli.drills.verdict import show_verdict
from forge.cli.output.json_option import AsJson
from forge.errors import BadInput
from forge.incident.record import EXIT_CODES
from forge.incident.run import Run
from forge.usecase.locate import locate

app = typer.Typer()


@verb(app, "verify")
def verify(
    use_case: UseCaseName,
    run: Annotated[str | None, typer.Option(metavar="ID", help="Not the last run.")] = None,
    scenario: ScenarioId = None,
    as_json: AsJson = False,
) -> None:
    location = locate(use_case)
    found = Run.find(home.runs(), run) if run else Run.latest(home.runs(), location.key, scenario)
    if not found:
        of = f"{scenario} in {location.name}" if scenario else location.name
        raise BadInput(f"{home.runs()} holds no run of {of}. Try `forge e2e {location.argument}`.")
    finish(found, as_json)


def finish(run: Run, as_json: bool) -> None:
    show_verdict(record := run.verify(), as_json)
    raise typer.Exit(EXIT_CODES[record.verdict])
