"""`forge campaign`: many drills, their statistics, and a check of what was published."""

import os
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated, Any, NoReturn
from urllib.parse import quote

import typer

from forge.campaign import cluster, exports, page, running, verification, wording
from forge.campaign.executor import Executor, Local
from forge.campaign.folder import CampaignFolder
from forge.campaign.report import MOST_K, Report, summarise, under
from forge.campaign.spec import load_campaign
from forge.cli.campaign.output import progress_bar, show_report
from forge.cli.campaign.search import search
from forge.cli.main import summary
from forge.cli.output.files import output_file, usual_file, write_output
from forge.cli.output.json_option import AsJson
from forge.cli.output.progress import show_progress
from forge.cli.output.terminal import say, say_json, tell
from forge.dashboard import run_page
from forge.errors import BadInput, CannotJudge, ForgeError
from forge.incident.run import Run

group = typer.Typer(no_args_is_help=True, help=summary("campaign"))
Folder = Annotated[Path, typer.Argument(metavar="DIR", help="What `campaign run --out` wrote.")]


FailUnder = Annotated[
    str | None,
    typer.Option(metavar="RATE", help="Exit 1 if a responder's pass rate is lower: 0.8 or 80%."),
]


def _export(what: str) -> Any:
    return typer.Option(metavar="FILE", help=f"Write {what}; - is standard output.")


@group.command()
def run(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The campaign, in TOML.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where its runs and report go.")],
    jobs: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Stacks side by side. Default: 1.5 a core, up to 8."),
    ] = None,
    ray: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Ray cluster, not here.")
    ] = None,
    fail_under: FailUnder = None,
    as_json: AsJson = False,
) -> None:
    """Run responders x scenarios x repeats. The same command resumes a stopped campaign."""
    least = _rate(fail_under)
    campaign, folder = load_campaign(file), CampaignFolder(out.expanduser().resolve())
    if folder.path.is_file():
        raise BadInput(f"--out {out} is a file. Give a folder.")
    with show_progress() as progress, ExitStack() as held:
        executor: Executor = Local(campaign, folder, progress, jobs)
        if ray is not None:
            executor = held.enter_context(cluster.connect(ray, campaign, folder, progress, jobs))
        try:
            running.run(campaign, folder, executor, progress, progress_bar(progress))
        except KeyboardInterrupt:
            progress.warn("Interrupted. The same command goes on from here.")
            raise
    made = _report_of(folder)
    path, k = usual_file(folder.page), wording.shown_k(made)
    write_output(path, _page(folder, made, k, path))
    _show(made, k, as_json)
    tell(f"\nThe runs are in {folder.runs}, and the report in {path}")
    _gate(made, least or 0)


group.command()(search)


@group.command()
def report(
    folder: Folder,
    csv: Annotated[str | None, _export("a row for each responder and scenario")] = None,
    junit: Annotated[str | None, _export("JUnit XML")] = None,
    html: Annotated[str | None, _export("one page, with plots")] = None,
    trajectories: Annotated[
        str | None, _export("each run's ATIF transcript and score, as a line of JSON")
    ] = None,
    k: Annotated[
        int | None,
        typer.Option(
            "--k", min=1, max=MOST_K, metavar="K", help="For pass@k, pass^k. Default: up to 3."
        ),
    ] = None,
    fail_under: FailUnder = None,
    as_json: AsJson = False,
) -> None:
    """Pass rates with their intervals, and which responder is better.

    An export may be given a folder, and replaces a file only if it is still as Forge wrote it.

    \b
    --json gives responders, comparisons, baseline, failures, too_easy, complete, and runs, which
    lists every try. Each responder, and each of its scenarios, has:
      planned, runs    The runs planned, and those that ended. One tried again counts once.
      judged, passed   Of those, the ones with a verdict or a claimed outage, and the passes.
      verdicts         A count for each ending.
      claimed_outages  The outages that only the agent reported.
      errors           Every try that ended as error or aborted.
      pass_rate, interval, pass_at_k, pass_hat_k, mitigate_seconds, harm, journeys_lost,
      diagnosis, tokens, cost
    """
    least = _rate(fail_under)
    made = _report_of(own := CampaignFolder(folder))
    k = k or wording.shown_k(made)
    asked: list[tuple[str | None, str, Callable[[Path | None], str]]] = [
        (csv, "report.csv", lambda _: exports.as_csv(made, k)),
        (junit, "junit.xml", lambda _: exports.as_junit(made)),
        (html, "report.html", partial(_page, own, made, k)),
        (trajectories, "trajectories.jsonl", lambda _: exports.as_trajectories(made, own.runs)),
    ]
    piped = [render for typed, _, render in asked if typed == "-"]
    if len(piped) + as_json > 1:
        raise BadInput("Only one format can go to standard output. Give the others a file.")
    files = [(output_file(it, name), render) for it, name, render in asked if it and it != "-"]
    for path, render in files:
        write_output(path, render(path))
        tell(f"Wrote {path}")
    if piped:
        print(piped[0](None), end="")
    else:
        _show(made, k, as_json)
    if least is not None:
        _gate(made, least)


@group.command()
def verify(folder: Folder, as_json: AsJson = False) -> None:
    """Grade every run again from its timeline, and check that none is missing or counted twice."""
    found = verification.verify(CampaignFolder(folder))
    if as_json:
        say_json({"ok": not found.problems, **asdict(found)})
    else:
        for problem in found.problems:
            say(problem)
        runs, problems = wording.count(found.verified, "run"), len(found.problems)
        say(f"{runs} graded again and found as recorded; {wording.count(problems, 'problem')}.")
        if found.unjudged:
            say(f"No verified verdict for {wording.count(found.unjudged, 'planned run')}.")
    raise typer.Exit(1 if found.problems else 0)


def _page(folder: CampaignFolder, made: Report, k: int, path: Path | None) -> str:
    """Each failure that it lists gets a page of its own, in the run's folder."""
    groups = (it["runs"] for own in made["failures"].values() for it in own)
    pages_at = {}
    for id in {id for it in groups for id in it[: page.MOST_RUNS_IN_A_CELL]} if path else ():
        # A published campaign may be read-only, or damaged.
        with suppress(OSError, ForgeError):
            if not (
                own := (run := Run(folder.runs / Path(id).name)).folder / "report.html"
            ).exists():
                write_output(own, run_page.render(run))
            pages_at[id] = quote(os.path.relpath(own, path and path.parent))
    return page.render(made, k, pages_at=pages_at)


def _rate(written: str | None) -> float | None:
    if written is None:
        return None
    with suppress(ValueError):
        rate = float(written.removesuffix("%")) / (100 if written.endswith("%") else 1)
        if 0 <= rate <= 1:
            return rate
    raise BadInput(f"--fail-under takes a rate from 0 to 1, such as 0.8 or 80%, not {written!r}.")


def _gate(made: Report, least: float) -> NoReturn:
    for name in (low := under(made, least)):
        it = made["responders"][name]
        tell(f"{name} passed {it['passed']} of {it['judged']}, which is under {100 * least:g}%.")
    raise typer.Exit(1 if low else 0 if made["complete"] else CannotJudge.exit_code)


def _report_of(folder: CampaignFolder) -> Report:
    return summarise(folder.manifest(), folder.records())


def _show(made: Report, k: int, as_json: bool) -> None:
    if as_json:
        say_json(made)
    else:
        show_report(made, k)


app = typer.Typer()
app.add_typer(group, name="campaign")
