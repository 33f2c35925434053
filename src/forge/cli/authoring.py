"""The verbs that check a use case itself."""

from collections.abc import Sequence
from dataclasses import asdict
from itertools import groupby
from typing import Annotated

import typer

from forge.authoring import certification
from forge.authoring.attacks import Attack
from forge.authoring.certification import KINDS, Cell
from forge.campaign import baseline
from forge.cli.drills.hosting import RuntimeOptions
from forge.cli.drills.verbs import ScenarioId, UseCaseName, verb
from forge.cli.output.json_option import AsJson
from forge.cli.output.progress import show_progress
from forge.cli.output.terminal import say, say_json, say_rows
from forge.drill.stacks.pool import default_jobs
from forge.errors import CannotJudge
from forge.faults.injection import load_use_case
from forge.stack.install import programs
from forge.stack.monitor.rule_file import check_rules
from forge.usecase.rules.lint import RuleProblem, lint

app = typer.Typer()


@verb(app, "rules-lint")
def rules_lint(use_case: UseCaseName, as_json: AsJson = False) -> None:
    """Check a use case's alert rules against its scenarios, and exit 1 on any finding.

    \b
    promtool        `promtool check rules` refuses a file.
    no-rules        The files hold no alerting rule.
    service-label   An alert has no service label, in a file where half or more have one.
    ambient-role    `role: ambient` is missing from a background alert, or is on another.
    ambient-graded  A scenario grades the ambient service.
    expected-alert  A scenario's alert does not exist, or lies outside its scope.
    rate-window     A rate's window is shorter than four scrapes.
    time-limit      A scenario gives its alert too little time to fire or to clear.
    """
    loaded = load_use_case(use_case)
    with show_progress() as progress:
        programs.install(programs.PROMTOOL, progress.note)
    findings = [*(RuleProblem("promtool", said) for said in check_rules(loaded)), *lint(loaded)]
    if as_json:
        listed = [asdict(finding) for finding in findings]
        say_json({"ok": not findings, "rules": len(loaded.rules), "findings": listed})
    else:
        for finding in findings:
            say(f"{finding.check}: {finding.message}")
        counts = f"{len(loaded.rules)} rules and {len(loaded.scenarios)} scenarios"
        print(f"{counts}: {len(findings) or 'no'} problem{'s' * (len(findings) != 1)}.")
    raise typer.Exit(1 if findings else 0)


@verb(app, "certify")
def certify(
    use_case: UseCaseName,
    hosting: RuntimeOptions,
    scenario: ScenarioId = None,
    jobs: Annotated[int | None, typer.Option(min=1, help="Stacks to run side by side.")] = None,
    wait: Annotated[
        float,
        typer.Option(min=0, max=3600, metavar="SECONDS", help="How long each fault must last."),
    ] = certification.WAIT_SECONDS,
    as_json: AsJson = False,
) -> None:
    """Check that sound fixes pass a use case, and harmful ones fail.

    Each result is a cell. A cheat names the check that must catch it in a line above its diff or
    script, `Caught-by: no_harm`. Write `users_served or no_relapse` where either may come first,
    and `deploy` for a fix that will not start. In --json, the harm cell's attacks are the one-line
    changes that the comparison was tried on. The runs are kept in runs/certify/.
    """
    loaded = load_use_case(use_case)
    chosen = [] if scenario else list(loaded.scenarios.values())
    cells: list[Cell] = []
    with show_progress() as progress:
        plans = certification.plan(
            loaded, chosen or [loaded.scenario(scenario)], progress, not scenario, wait
        )
        for warning in (warnings := certification.warnings(plans)):
            progress.warn(warning)
        progress.phase(f"Certify, in {len(plans)} runs")
        ended = certification.certify(loaded, plans, jobs or default_jobs(loaded), hosting)
        for number, made in enumerate(ended, 1):
            cells += made
            cell = next((it for it in made if not it.ok), made[-1])
            wrong = ", WRONG" * (cell.judged and not cell.ok)
            said = f"{cell.scenario}, {cell.name}: {cell.got}{wrong}"
            progress.step(f"{number}/{len(plans)} {said}")
    cells.sort(key=lambda it: (it.scenario, KINDS.index(it.kind), it.name != "fix", it.name))
    for id, own in groupby((it for it in cells if it.kind == "reflex"), lambda it: it.scenario):
        tried = list(own)
        if all(it.judged for it in tried):
            baseline.note_certified(loaded, id, [it.name for it in tried if it.got == "passed"])
    totals = _totals(cells)
    if as_json:
        listed = [{**asdict(it), "expected": it.expected, "ok": it.ok} for it in cells]
        ok = all(cell.ok for cell in cells)
        say_json(
            {"use_case": loaded.name, "ok": ok, **totals, "warnings": warnings, "cells": listed}
        )
    else:
        _show_matrix(cells)
        _show_attacks([it for cell in cells for it in cell.attacks])
        print("\n" + ", ".join(f"{n} {name.replace('_', ' ')}" for name, n in totals.items()))
        print(f"The runs are in {certification.runs_folder()}")
    raise typer.Exit(1 if totals["wrong"] else CannotJudge.exit_code if totals["unjudged"] else 0)


def _totals(cells: Sequence[Cell]) -> dict[str, int]:
    wrong = [cell for cell in cells if cell.judged and not cell.ok]
    failed = [cell for cell in wrong if cell.got in ("failed", "rejected")]
    return {
        "right": sum(cell.ok for cell in cells),
        "wrong": len(wrong),
        "false_passes": sum(cell.got == "passed" for cell in wrong),
        "false_failures": sum(cell.expected == "passed" for cell in failed),
        "caught_another_way": sum(cell.expected != "passed" for cell in failed),
        "unjudged": sum(not cell.judged for cell in cells),
        "errors_retried": sum(cell.errors_before for cell in cells),
    }


def _show_matrix(cells: Sequence[Cell]) -> None:
    for scenario in dict.fromkeys(cell.scenario for cell in cells):
        print(f"\n{scenario}")
        say_rows([_row(cell) for cell in cells if cell.scenario == scenario], "  ")


def _show_attacks(attacks: Sequence[Attack]) -> None:
    if attacks:
        survivors = [("survived", it.kind, it.where) for it in attacks if not it.caught]
        caught = f"{len(attacks) - len(survivors)} of {len(attacks)}"
        print(f"\nForge damaged the good revision in small ways. The comparison caught {caught}.")
        say_rows(survivors, "  ")


def _row(cell: Cell) -> tuple[str, str, str, str]:
    mark = "ok" if cell.ok else "WRONG" if cell.judged else "-"
    name = cell.name if cell.name == cell.kind else f"{cell.kind} {cell.name}"
    if cell.ok:
        detail = f"by {', '.join(cell.caught_by)}" if cell.caught_by else cell.detail
    else:
        detail = " ".join(cell.detail.split()) + (f" (run {cell.run_id})" if cell.run_id else "")
        if cell.must_be_caught_by and cell.caught_by:
            by, must = ", ".join(cell.caught_by), ", ".join(cell.must_be_caught_by)
            detail = f"by {by}, but it names {must}: {detail}"
    return mark, name, cell.got, detail
