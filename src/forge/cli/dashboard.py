"""`forge dashboard` and `forge report`."""

from typing import Annotated

import typer

from forge import home
from forge.cli.drills.verbs import verb
from forge.cli.output.files import output_file, write_output
from forge.cli.output.terminal import tell
from forge.dashboard import archive, run_page
from forge.incident.run import Run

app = typer.Typer()


@verb(app, "dashboard")
def dashboard(
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="0 takes any free port.")
    ] = 7420,
) -> None:
    from forge.dashboard.server import serve

    def announce(address: str) -> None:
        print(address, flush=True)
        tell("Open that address: its token is what lets you in. Ctrl-C stops the dashboard.")

    serve(port, announce)


@verb(app, "report")
def report(
    run: Annotated[str, typer.Argument(metavar="RUN", help="A run's id, or its folder.")],
    out: Annotated[
        str | None,
        typer.Option(
            metavar="FILE", help="A file, or a folder. [default: report.html in the run's folder]"
        ),
    ] = None,
) -> None:
    holding = (it.runs for it in archive.sources().values() if (it.runs / run).is_dir())
    found = Run.find(next(holding, home.runs()), run)
    page = run_page.render(found)
    if out == "-":
        print(page)
        return
    write_output(path := output_file(out or str(found.folder), "report.html"), page)
    print(path)
