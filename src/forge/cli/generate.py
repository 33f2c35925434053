"""`forge scenario generate`."""

import re
import shlex
from typing import TYPE_CHECKING, Annotated

import typer

from forge.cli.drills.hosting import RuntimeOptions
from forge.cli.drills.verbs import UseCaseName
from forge.cli.output.json_option import AsJson
from forge.cli.output.progress import show_progress
from forge.cli.output.terminal import say, say_json, say_rows
from forge.drill.stacks.pool import MOST_JOBS, default_jobs
from forge.errors import BadInput
from forge.faults.injection import load_use_case
from forge.usecase.messages import require_known

if TYPE_CHECKING:
    from forge.authoring.generate.generation import Generation


def generate(
    use_case: UseCaseName,
    hosting: RuntimeOptions,
    count: Annotated[
        int, typer.Option(min=1, max=10_000, help="How many the set is to have, in all.")
    ] = 20,
    seed: Annotated[int, typer.Option(min=0, max=2**31, help="Names the set, and draws it.")] = 0,
    kind: Annotated[
        list[str] | None,
        typer.Option(
            "--kind",
            metavar="KIND",
            help="code, setting, link, database, process, traffic or history; or false-alarm, "
            "which is made only when asked for. Repeatable.",
        ),
    ] = None,
    causes: Annotated[
        int, typer.Option(min=1, max=4, help="Faults in each incident. All must be mended.")
    ] = 1,
    part: Annotated[
        str, typer.Option(metavar="N/M", help="Sets made with 1/2 and 2/2 share no place.")
    ] = "1/1",
    minutes: Annotated[
        float | None, typer.Option(min=0.01, max=100_000, help="Begin nothing new after this long.")
    ] = None,
    jobs: Annotated[
        int | None,
        typer.Option(min=1, max=MOST_JOBS, help="Stacks side by side. Default: two a core."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Make certified scenarios from the service itself, with no model.

    It exits 1 if none could be made. --json gives scenarios, tried, unalerted and page, and the
    reasons for any that are missing in discarded, kinds_without_candidates and shortfall.
    """
    from forge.authoring.generate.drawing import Wanted
    from forge.authoring.generate.generation import Generation
    from forge.authoring.generate.kinds.table import KINDS, USUAL_KINDS

    for it in kind or ():
        require_known("--kind", "kind", it, KINDS)
    parts = re.fullmatch(r" *(\d{1,3}) */ *(\d{1,3}) *", part)
    if not (parts and 1 <= int(parts[1]) <= int(parts[2])):
        raise BadInput(f'--part: "{part}" is no part. Write 1/2 for the first of two.')
    kinds = [it for it in KINDS if it in (kind or USUAL_KINDS)]
    wanted = Wanted(count, seed, kinds, causes, (int(parts[1]), int(parts[2])))
    loaded = load_use_case(use_case)
    with show_progress() as progress:
        made = Generation(loaded, wanted, progress)
        try:
            # Most of its drills fail, and those only wait.
            made.run(jobs or default_jobs(loaded) * 4 // 3, hosting, minutes)
        except KeyboardInterrupt:
            progress.warn(f"{len(made.made)} are made. The same command goes on from there.")
            raise
    (_as_json if as_json else _show)(made)
    raise typer.Exit(0 if made.made else 1)


def _as_json(made: "Generation") -> None:
    scenarios = [
        {"id": it.id, "kind": it.spec.kind, "title": it.spec.title, "folder": str(it.folder)}
        | it.spec.expected.model_dump(include={"alert", "where", "outcome", "reflexes"})
        for it in made.made
    ]
    say_json(
        {
            "scenarios": scenarios,
            "tried": made.tried,
            "unalerted": [it.model_dump() for it in made.findings.unalerted],
            "discarded": made.reasons,
            "kinds_without_candidates": made.lacking,
            "shortfall": made.shortfall or None,
            "page": str(made.write_page()),
        }
    )


def _show(made: "Generation") -> None:
    from forge.authoring.generate.findings import grouped

    count = f"{len(made.made)} of {made.wanted.count} scenarios"
    say(f"{count} are certified, in {made.use_case.folder / 'scenarios'}")
    say_rows([(it.id, it.spec.expected.alert, it.spec.title) for it in made.made], "  ")
    if made.shortfall:
        print(f"\nThere are fewer because {made.shortfall}.")
    if made.reasons or made.lacking:
        print(f"\nOf {made.tried} candidates that were tried to the end, these were left out:")
        rows = [(str(number), why) for why, number in made.reasons.most_common()]
        say_rows([*rows, *((kind, f"none: {why}") for kind, why in made.lacking.items())], "  ")
    if groups := grouped(made.findings.unalerted):
        print("\nThese faults harmed users, and no alert fired:")
        for (route, kind), own in groups.items():
            say(f"  {route}, {kind}")
            say_rows([(it.fault, it.users_saw) for it in own], "    ")
        say(f"As a page: {made.write_page()}")
    if made.made:
        named = shlex.quote(made.use_case.location.argument)
        say(f"\nNext:\n  forge e2e {named} --scenario {made.made[0].id}")
