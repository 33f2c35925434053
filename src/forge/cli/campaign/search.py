"""`forge campaign search`."""

import json
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from forge.cli.campaign.output import progress_bar
from forge.cli.output.json_option import AsJson
from forge.cli.output.progress import show_progress
from forge.cli.output.terminal import say, say_json, say_rows
from forge.drill.stacks.pool import MOST_JOBS
from forge.errors import BadInput
from forge.usecase.messages import require_known

if TYPE_CHECKING:
    from forge.campaign.search import Played


def search(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A campaign with no scenarios.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where each round's campaign goes.")],
    keep: Annotated[int, typer.Option(min=1, help="Stop once so many have been failed.")] = 10,
    rounds: Annotated[int, typer.Option(min=1, max=1000, help="Or after so many rounds.")] = 5,
    count: Annotated[int, typer.Option(min=1, max=10_000, help="Incidents in a round.")] = 8,
    seed: Annotated[
        int, typer.Option(min=0, max=2**30, help="Of the first round's set. Each takes the next.")
    ] = 100,
    kind: Annotated[
        list[str] | None,
        typer.Option("--kind", metavar="KIND", help="As for `scenario generate`. Repeatable."),
    ] = None,
    jobs: Annotated[
        int | None, typer.Option(min=1, max=MOST_JOBS, metavar="N", help="Stacks side by side.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Find the incidents that a campaign's responders fail. The same command resumes.

    It exits 1 if none could be made. --json gives kept, played and combinations.
    """
    from forge.authoring.generate.drawing import Wanted
    from forge.authoring.generate.kinds.table import KINDS, USUAL_KINDS
    from forge.campaign.search import Search

    for it in kind or ():
        require_known("--kind", "kind", it, KINDS)
    if (folder := out.expanduser().resolve()).is_file():
        raise BadInput(f"--out {out} is a file. Give a folder.")
    first = Wanted(count, seed, [it for it in KINDS if it in (kind or USUAL_KINDS)])
    with show_progress() as progress:
        made = Search(file, folder, progress, partial(progress_bar, progress), jobs)
        try:
            made.run(first, keep, rounds)
        except KeyboardInterrupt:
            progress.warn("Interrupted. The same command goes on from here.")
            raise
    _show(made.played, as_json)
    raise typer.Exit(0 if made.played else 1)


def _show(played: "list[Played]", as_json: bool) -> None:
    from forge.campaign.search import by_combination

    kept, combinations = [it.scenario for it in played if it.kept], by_combination(played)
    if as_json:
        each = [
            {"id": id, "kinds": kinds, "tries": it.made, "passed": it.passed}
            for id, kinds, it in played
        ]
        totals = [
            {"kinds": kinds, "tries": it.made, "passed": it.passed}
            for kinds, it in combinations.items()
        ]
        return say_json({"kept": kept, "played": each, "combinations": totals})
    say(f"Of {len(played)} incidents, {len(kept)} were failed more often than passed.")
    say_rows([(" + ".join(kinds), f"{it} passed") for kinds, it in combinations.items()], "  ")
    if kept:
        say("\nThey were chosen for failing, so measure them in a new campaign, with:")
        print(f"  scenarios = {json.dumps(kept)}")
    return None
