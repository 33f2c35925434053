"""`forge lessons check`, `nag`, `prove` and `init`, and the merge driver that git calls."""

from dataclasses import asdict
from datetime import date
from pathlib import Path
from textwrap import indent
from typing import Annotated

import typer

from forge.cli.lessons import options as opt
from forge.cli.lessons import output as out
from forge.cli.lessons.options import Text, text_option
from forge.cli.output.json_option import AsJson
from forge.cli.output.terminal import say, say_json, tell
from forge.errors import BadInput, CannotJudge
from forge.lessons.ledger import times
from forge.lessons.ledger.file import in_repository, locate


def check(
    tighten: Annotated[
        bool, typer.Option("--tighten", help="After a clean week, make orphans an error.")
    ] = False,
    today: opt.Today = None,
    file: opt.File = None,
    as_json: AsJson = False,
) -> None:
    """Run the checks in eval.json. Only errors exit 1."""
    from forge.lessons.checks.run import run_checks

    path = locate(file)
    if file and not path.exists():
        raise BadInput(f"{path} does not exist. Check --file, or run `forge lessons init`.")
    report = run_checks(path, opt.day_or(today, times.today()), tighten=tighten)
    errors, warnings = report.count("error"), report.count("warning")
    if as_json:
        checks = [asdict(result) | {"ok": not result.findings} for result in report.results]
        totals = {"ok": not errors, "errors": errors, "warnings": warnings}
        say_json(totals | {"checks": checks, "tightening": report.tightening})
    else:
        for result in report.results:
            say(f"{result.severity if result.findings else 'ok':8}{result.id}")
            for found in result.findings:
                place = f"{path.name}:{found.line} " if found.line else ""
                place += f"[{found.incident_id}] " if found.incident_id else ""
                say(indent(place + found.message, " " * 10))
        say(f"Errors: {errors}. Warnings: {warnings}. {report.tightening or ''}".rstrip())
    if errors:
        raise typer.Exit(1)


def nag(
    now: Annotated[bool, typer.Option("--now", help="Send whatever the day.")] = False,
    today: opt.Today = None,
    file: opt.File = None,
    as_json: AsJson = False,
) -> None:
    """Once a week, list the guards that are due and the likely repeats. Run it nightly."""
    from forge.lessons.guards import nag as weekly

    day = opt.day_or(today, date.today())  # The local day: the one that cron goes by.
    result = weekly.nag(opt.ledger_to_read(file), day, now=now)
    failed = result.delivery is not None and result.delivery.status == "failed"
    if as_json:
        say_json(
            {
                "sent": result.message is not None and not failed,
                "delivery": result.delivery and result.delivery.status,
                "message": result.message,
                "due": [out.row(lesson, day) for lesson in result.due],
            }
        )
    elif result.message:
        say(result.message)
    if result.delivery and failed:
        raise CannotJudge(f"Delivery failed: {result.delivery.detail}. The next run tries again.")


def prove(
    id: opt.Id,
    cmd: Annotated[str, text_option("--cmd", "The shell command that runs the guard.", "COMMAND")],
    bad: Annotated[Text, text_option("--bad", "A revision with the failure.", "REV")] = None,
    good: Annotated[Text, text_option("--good", "A revision without it.", "REV")] = None,
    bad_input: Annotated[
        Path | None, text_option("--bad-input", "For a hook: an input to refuse.", "FILE")
    ] = None,
    good_input: Annotated[
        Path | None, text_option("--good-input", "For a hook: an input to accept.", "FILE")
    ] = None,
    guard: Annotated[
        Text, text_option("--guard", "The guard, if the entry lacks it.", "PATH")
    ] = None,
    carry: Annotated[
        list[Path] | None, text_option("--with", "More of today's files that it needs.", "PATH")
    ] = None,
    timeout: Annotated[float, typer.Option(min=0.1, metavar="SECONDS", help="For each run.")] = 600,
    file: opt.File = None,
    as_json: AsJson = False,
) -> None:
    """Show that a guard fails on the bad case and passes on the good."""
    from forge.lessons.guards.prove import Case, prove_guard

    cases: tuple[Case, Case]
    if bad and good and not (bad_input or good_input):
        cases = bad, good
    elif bad_input and good_input and not (bad or good):
        cases = bad_input, good_input
    else:
        raise BadInput("Give either --bad and --good, or --bad-input and --good-input.")
    proof = prove_guard(
        id,
        cases[0],
        cases[1],
        cmd,
        guard=guard,
        carry=carry or [],
        timeout_seconds=timeout,
        file=file,
    )
    trials = {"bad": proof.bad, "good": proof.good}
    if as_json:
        runs = {side: {"case": t.case, **asdict(t.outcome)} for side, t in trials.items()}
        say_json({"incident_id": proof.id, "guard": proof.guard, "proved": proof.proved} | runs)
    else:
        # The output shows whether it failed for the right reason.
        for side, trial in trials.items():
            say(f"{side} ({trial.case}): {trial.outcome.summary}")
            if trial.outcome.output and trial.outcome.exit_code != 0:
                say(indent("\n".join(trial.outcome.output.splitlines()[-15:]), "    "))
        say(proof.verdict)
    if not proof.proved:
        raise typer.Exit(1 if proof.judged else CannotJudge.exit_code)


def init(
    full: Annotated[
        bool, typer.Option("--full", help="Also the doctrine, eval.json and a reference page.")
    ] = False,
    hooks: Annotated[
        Text,
        text_option(
            "--hooks", "Give lessons to claude-code, codex or gemini as it works.", "AGENT"
        ),
    ] = None,
    file: opt.File = None,
    as_json: AsJson = False,
) -> None:
    """Add the ledger, its merge driver and the rule. Overwrites nothing."""
    from forge.lessons.search import meaning
    from forge.lessons.search.hooks import AGENTS
    from forge.lessons.setup import scaffold

    if hooks is not None and hooks not in AGENTS:
        raise BadInput(f"--hooks {hooks!r} is not known. Choose from {', '.join(AGENTS)}.")
    path = locate(file or in_repository())
    steps = scaffold.init(path, full=full, agent=AGENTS.get(hooks or ""))
    if meaning.is_wanting(again=True):
        meaning.download()
    if as_json:
        say_json({"steps": [asdict(step) for step in steps], "cron": scaffold.cron_line(path)})
        return
    for step in steps:
        say(f"{step.what}: {step.outcome}")
    if hooks == "codex":
        say("Codex runs a hook only once you trust it: type /hooks there.")
    say(f"\nFor the nightly check and nag, add this with `crontab -e`:\n{scaffold.cron_line(path)}")


def merge_driver(base: Path, ours: Path, theirs: Path) -> None:
    """Merge three versions of a ledger into OURS. git calls this."""
    from forge.lessons.merging.driver import merge_files

    if problem := merge_files(base, ours, theirs):
        tell(f"forge: {problem}")
        raise typer.Exit(1)
