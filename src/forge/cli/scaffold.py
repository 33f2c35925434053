"""The commands that write a use case or a scenario."""

import json
import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from forge.authoring import outage, starter
from forge.authoring.copying import listed
from forge.authoring.traffic.importing import import_traffic
from forge.cli.drills.verbs import UseCaseName, verb
from forge.cli.generate import generate
from forge.cli.main import summary
from forge.cli.output.json_option import AsJson
from forge.cli.output.progress import show_progress
from forge.cli.output.terminal import say, say_json, say_rows
from forge.errors import BadInput, CannotJudge
from forge.faults.injection import load_use_case
from forge.incident import preparation
from forge.incident.brief import shown
from forge.usecase.model import UseCase

FEW_REQUESTS = 3
app = typer.Typer()
scenarios = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
app.add_typer(scenarios, name="scenario", help=summary("scenario"))
traffic = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
app.add_typer(traffic, name="traffic", help=summary("traffic"))
WRITTEN = [
    ("stack.toml", "how it runs, and how it is tested"),
    ("load.py", "what a user does; make it check the answers"),
    ("rules.yml", "alerts on errors and latency"),
]


@verb(app, "init")
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The new use case's folder.")],
    source: Annotated[Path, typer.Option(metavar="PATH", help="The service's code.")],
    command: Annotated[
        str | None,
        typer.Option(
            metavar="CMD",
            help="Starts it on {port} or $PORT. Default: what its files say.",
        ),
    ] = None,
    path: Annotated[
        str, typer.Option("--path", metavar="URL_PATH", help="What the first journey gets.")
    ] = "/",
    rules: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="A rule file, in place of those found. Repeatable."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    made = starter.init(
        folder.expanduser(),
        source.expanduser(),
        command,
        path,
        [it.expanduser() for it in rules or ()],
    )
    notes = list(made.notes)
    with show_progress() as progress:
        try:
            preparation.get_programs(progress)
        except CannotJudge as error:
            notes.append(str(error))
    if as_json:
        return say_json(
            {"use_case": str(made.use_case.folder), "files": made.files, "notes": notes}
        )
    taken = "that git tracks" if made.from_git else "(no .env, nothing in .gitignore)"
    print(f"Wrote {folder}:")
    say_rows([("app/", f"a copy of the {made.files} files {taken}"), *WRITTEN], "  ")
    print("\nIt will use:")
    say_rows([it for it in _guesses(made.use_case) if it[1]], "  ")
    _show(notes)
    name, alert = shlex.quote(str(folder)), shlex.quote([*made.alerts, "ErrorRateHigh"][0])
    print(f"\nNext:\n  forge doctor {name}\n  forge traffic import {name} [FILE]")
    say(f"  forge scenario generate {name}")
    return say(f"  forge scenario add {name} ID --fix-commit SHA --alert {alert}")


def _guesses(use_case: UseCase) -> list[tuple[str, str]]:
    spec, service = use_case.spec, use_case.spec.services[use_case.spec.load.service]
    manifests = [
        *use_case.python_needs.manifests.files,
        *(it.manifests.files if (it := use_case.npm_needs) else ()),
    ]
    return [
        ("packages", ", ".join(manifests)),
        ("Python", use_case.python_needs.version or ", ".join(use_case.python_needs.python)),
        ("before a start", "; ".join(map(shown, service.prepare))),
        ("command", shown(service.command or ())),
        (
            "databases",
            ", ".join(f"{name} ({it.kind})" for name, it in spec.services.items() if it.kind),
        ),
        ("settings", listed(list(service.env))),
        ("CI", "; ".join(shown(it) for it in spec.ci.commands if it != ["true"])),
        ("metrics", service.metrics or ""),
        ("rules", ", ".join(spec.monitor.rules)),
    ]


@verb(traffic, "import")
def import_(
    use_case: UseCaseName,
    file: Annotated[
        Path | None,
        typer.Argument(
            metavar="FILE",
            help="A HAR file, an access log or an OpenAPI document. Default: follow its links.",
        ),
    ] = None,
    writes: Annotated[
        bool, typer.Option("--writes", help="Replay POST, PUT, PATCH and DELETE too.")
    ] = False,
    host: Annotated[
        str | None,
        typer.Option(
            "--host",
            metavar="HOST",
            help="Whose requests to take from a HAR file. Default: the commonest.",
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Write the journey from recorded requests."""
    loaded = load_use_case(use_case)
    if loaded.location.bundled:
        raise BadInput(
            f"{loaded.name} is part of Forge. Copy its folder, and import into the copy."
        )
    with show_progress() as progress:
        made = import_traffic(loaded, file and file.expanduser(), writes, host, progress)
    if as_json:
        return say_json(json.loads(json.dumps(asdict(made), default=str)))
    requests = f"{made.requests:,} request{'s' * (made.requests != 1)}"
    say(f"Wrote {made.journey} and {made.data.name}, from {requests}:")
    rows = [(made.for_journey, "in the journey, not counting repeats")]
    for why, number in made.left_out.items():
        such = f", such as {made.examples[why]}" if why in made.examples else ""
        rows.append((number, f"left out: they {why}{such}"))
    say_rows([(f"{number:,}", what) for number, what in rows], "  ")
    if made.for_journey < FEW_REQUESTS:
        say("That is enough to begin. Faults are found only in what it uses, so import more later.")
    return _show(made.notes)


@verb(scenarios, "add")
def add(
    use_case: UseCaseName,
    name: Annotated[str, typer.Argument(metavar="ID", help="The new scenario's id.")],
    fix_commit: Annotated[str, typer.Option(metavar="SHA", help="The commit that ended it.")],
    alert: Annotated[str, typer.Option(metavar="NAME", help="The alert that it set off.")],
    repository: Annotated[
        Path | None, typer.Option(metavar="PATH", help="In place of [workspace] repository.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Turn a past fix into a scenario. Its parent is the faulty revision."""
    loaded = load_use_case(use_case)
    made = outage.add_scenario(loaded, name, fix_commit, alert, repository)
    if as_json:
        commits = {"fix_commit": made.fix, "faulty_commit": made.parent}
        where = {"scenario_id": name, "folder": str(made.scenario.folder)}
        return say_json(where | commits | {"notes": made.notes})
    print(f"Wrote {made.scenario.folder}:")
    history = f"{made.commits} commit{'s' * (made.commits > 1)}"
    rows = [
        ("history.bundle", f"{history} up to {made.parent[:12]}, the faulty revision"),
        ("solution/fix.patch", f"{made.fix[:12]}, without its changes to protected paths"),
        ("root-cause.md", "the fix's message; rewrite it as the cause"),
        ("scenario.toml", "the alert and the time limits"),
    ]
    say_rows(rows, "  ")
    _show(made.notes)
    return print(f"\nNext:\n  forge e2e {shlex.quote(use_case)} --scenario {name}")


verb(scenarios, "generate")(generate)


def _show(notes: list[str]) -> None:
    for note in notes:
        say(f"Note: {note}")
