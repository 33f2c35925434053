"""`forge guard` and `forge judge`: what follows a run."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from forge import home
from forge.campaign import judging
from forge.campaign.folder import CampaignFolder
from forge.cli.drills.hosting import NoSandbox
from forge.cli.drills.options import LadderOptions
from forge.cli.drills.verbs import UseCaseName, verb
from forge.cli.output.json_option import AsJson
from forge.cli.output.progress import show_progress
from forge.cli.output.terminal import say, say_json, say_rows
from forge.drill.standalone import standalone_ci
from forge.errors import BadInput
from forge.faults.injection import load_use_case
from forge.incident import judge
from forge.incident.ladder import guarding, guards
from forge.incident.ladder.learning import Case
from forge.incident.preparation import require_sandbox
from forge.incident.run import Run
from forge.model import language_model
from forge.usecase.live.loading import is_live_only, load_live
from forge.usecase.locate import locate
from forge.watch.production.production import Production

app = typer.Typer()
group = typer.Typer(no_args_is_help=True, help="Turn an incident's lesson into a test in CI.")
app.add_typer(group, name="guard")
LessonId = Annotated[str, typer.Argument(metavar="ID", help="The lesson's id.")]


@verb(group, "draft")
def draft(lesson: LessonId, choice: LadderOptions, as_json: AsJson = False) -> None:
    """Have the agent write a test for a lesson. Nothing ships until you say so."""
    case = Case.of(lesson)
    with _standalone(case.use_case, not choice.no_sandbox, case) as held:
        made = guarding.draft(held, case, choice)
    ship = [
        "forge",
        "guard",
        "ship",
        case.lesson,
        str(made.file),
        *(["--at", made.at] * bool(made.at)),
    ]
    if as_json:
        file = made.file and str(made.file)
        say_json({"lesson": case.lesson, "file": file, "objection": made.objection})
    elif made.objection:
        say(f"{made.file or 'The draft'} is no guard yet. {made.objection}")
    else:
        print(f"{made.file} fails on the faulty revision and passes on the fixed one.")
        print(f"Read it, then: {shlex.join(ship)}")
    raise typer.Exit(1 if made.objection else 0)


@verb(group, "ship")
def ship(
    lesson: LessonId,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The test.")],
    at: Annotated[
        str | None, typer.Option(metavar="PATH", help="Its place in the workspace.")
    ] = None,
    cmd: Annotated[
        str, typer.Option("--cmd", metavar="CMD", help="How to run it, if CI does not find it.")
    ] = "",
    no_sandbox: NoSandbox = False,
    as_json: AsJson = False,
) -> None:
    """Prove that a test stops the fault, and add it to the CI gate.

    It is tried on the faulty and the fixed revision of the last run that fixed the lesson. It goes
    into the first protected folder, unless you give --at. A guard it replaces is kept as NAME.~1~.
    """
    case = Case.of(lesson)
    try:
        command = shlex.split(cmd)
    except ValueError as error:
        raise BadInput(f"--cmd cannot be split into words: {str(error).lower()}.") from None
    with _standalone(case.use_case, not no_sandbox, case) as held:
        guard = guards.from_file(held.use_case, case.lesson, file, at, command)
        held.progress.phase("Try it on both revisions")
        objection = held.objection(case, guard)
        stored = None if objection else str(guarding.ship(held, case, guard))
    if as_json:
        say_json({"lesson": case.lesson, "guard": stored, "objection": objection})
    elif objection:
        say(f"{file} was not shipped. {objection}")
    else:
        print(f"Proved and shipped: {stored} now runs in the CI gate of {held.use_case.name}.")
    raise typer.Exit(1 if objection else 0)


@verb(group, "check")
def check(use_case: UseCaseName, no_sandbox: NoSandbox = False, as_json: AsJson = False) -> None:
    """Show which of a use case's faults the shipped guards would stop.

    Exit 1 if they fail on the healthy revision.
    """
    only_live = is_live_only(location := locate(use_case))
    loaded = load_live(location).at(location.folder) if only_live else load_use_case(location)
    found: dict[str | None, list[str] | None] = {it: [] for it in (None, *loaded.scenarios)}
    if shipped := guards.shipped(loaded):
        with _standalone(use_case, not no_sandbox) as held:
            held.progress.phase("Run CI on each fault")
            found = dict(guarding.survey(held, shipped))
    healthy_ok = (on_healthy := found.pop(None)) == []
    if as_json:
        faults = [
            {"scenario_id": name, "stopped": by != [], "guards": by or []}
            for name, by in found.items()
        ]
        listed = [guard.lesson for guard in shipped]
        say_json({"guards": listed, "healthy_passes": healthy_ok, "scenarios": faults})
    elif not shipped:
        print(f"{loaded.name} has no shipped guard. `forge guard draft ID` writes one.")
    elif only_live:
        print(f"The deployed revision {'is ' * (not healthy_ok)}{_fate(on_healthy)}.")
    else:
        say_rows([(str(name), _fate(by)) for name, by in found.items()])
        if not healthy_ok:
            print(f"\nThe healthy revision is red too: {_fate(on_healthy)}.")
    raise typer.Exit(0 if healthy_ok else 1)


@contextmanager
def _standalone(
    use_case: str, confined: bool, case: Case | None = None
) -> Iterator[guarding.StandaloneCi]:
    with show_progress() as progress:
        if is_live_only(location := locate(use_case)):
            opened = Production(load_live(location)).standalone_ci(progress, confined, case)
        else:
            opened = standalone_ci(load_use_case(location), progress, confined, case)
        with opened as held:
            # A guard, and the fix that it is proved on, may both be an agent's.
            require_sandbox(held.ci.launcher.sandbox.name, waived=not confined)
            yield held


def _fate(stopped_by: list[str] | None) -> str:
    if stopped_by is None:
        return "stopped by the use case's own tests"
    return f"stopped by {', '.join(stopped_by)}" if stopped_by else "gets through"


@verb(app, "judge")
def judge_verb(
    run: Annotated[
        str, typer.Argument(metavar="RUN", help="A run's id, its folder, or a campaign's.")
    ],
    model: Annotated[str | None, typer.Option(metavar="NAME", help="Not FORGE_MODEL.")] = None,
    as_json: AsJson = False,
) -> None:
    campaign = CampaignFolder(Path(run).expanduser())
    found = None if campaign.manifest_path.is_file() else Run.find(home.runs(), run)
    if not (settings := language_model(model)):
        raise BadInput("A judge needs a model. Set FORGE_MODEL and FORGE_MODEL_URL.")
    if not found:
        with show_progress() as progress:
            counts = judging.judge_all(campaign, settings, progress)
        if as_json:
            return say_json({"label": "model-judged", "model": settings.name, "responders": counts})
        print(f"Each run's analysis, model-judged by {settings.name}")
        rows = [(name, *map(str, it.values())) for name, it in counts.items()]
        return say_rows([("responder", *judging.COUNTED), *rows], "  ")
    opinion = judge.judge(found, settings)
    if as_json:
        return say_json(opinion)
    print(f"Run {found.id}: its analysis, model-judged by {opinion['model']}")
    say_rows([("yes" if opinion[key] else "NO", key) for key in judge.CRITERIA], "  ")
    return say(f"\n{opinion['reason']}\n\nThe verdict stays {opinion['verdict']}.")
