"""`forge dashboard` and `forge report`."""

from pathlib import Path
from typing import Annotated

import typer

from forge import home
from forge.cli.terminal import tell
from forge.cli.verbs import verb
from forge.dashboard import archive, run_page
from forge.incident.run import Run
from forge.store import write_atomic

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
        tell("Open that address: its token lets the buttons work. Ctrl-C stops the dashboard.")

    serve(port, announce)


@verb(app, "report")
def report(
    run: Annotated[str, typer.Argument(metavar="RUN", help="A run's id, or its folder.")],
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="[default: report.html in the run's folder]"),
    ] = None,
) -> None:
    holding = (it.runs for it in archive.sources().values() if (it.runs / run).is_dir())
    found = Run.find(next(holding, home.runs()), run)
    page = run_page.render(found)
    if str(out) == "-":
        print(page)
        return
    path = out or found.folder
    write_atomic(path := path / "report.html" if path.is_dir() else path, page)
    print(path)
