"""The verbs of a drill, from the quiesce gate to the verdict."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Annotated

import typer

from forge import home
from forge.agents.choice import Choice
from forge.agents.person import open_shell
from forge.cli import terminal
from forge.cli.drill_options import (
    AccessOptions,
    HostingOptions,
    LadderOptions,
    QuiesceFlags,
    ResponderOptions,
    Seed,
)
from forge.cli.json_option import AsJson
from forge.cli.progress import show_progress
from forge.cli.terminal import printable, say_json, tell
from forge.cli.verbs import ScenarioId, UseCaseName, verb
from forge.cli.verdict import show_verdict
from forge.drill import arm as arming
from forge.drill import lifecycle
from forge.drill.controller import Drill
from forge.drill.person import take_work_area
from forge.drill.quiesce import QuiesceOptions, StillNoisy, quiesce
from forge.errors import BadInput, ForgeError
from forge.incident.record import EXIT_CODES
from forge.incident.run import Run
from forge.stack.runtimes.hosting import Hosting
from forge.usecase.loading import load_use_case
from forge.usecase.locate import locate

app = typer.Typer()


@verb(app, "e2e")
def e2e(
    use_case: UseCaseName,
    choice: ResponderOptions,
    gate: QuiesceFlags,
    hosting: HostingOptions,
    scenario: ScenarioId = None,
    seed: Seed = None,
    as_json: AsJson = False,
) -> None:
    with _graded(use_case, hosting, as_json, seed) as drill:
        lifecycle.run_cold(drill, scenario, choice, gate)


@verb(app, "incident")
def incident(
    use_case: UseCaseName,
    choice: ResponderOptions,
    gate: QuiesceFlags,
    hosting: HostingOptions,
    scenario: ScenarioId = None,
    seed: Seed = None,
    as_json: AsJson = False,
) -> None:
    with _graded(use_case, hosting, as_json, seed) as drill:
        _run_warm(drill, scenario, choice, gate)


@verb(app, "auto")
def auto(
    use_case: UseCaseName,
    choice: LadderOptions,
    gate: QuiesceFlags,
    hosting: HostingOptions,
    scenario: ScenarioId = None,
    seed: Seed = None,
    as_json: AsJson = False,
) -> None:
    if choice.kind != "ladder":
        raise BadInput(f"auto runs the ladder. For --runner {choice.kind}, use `forge incident`.")
    with _graded(use_case, hosting, as_json, seed) as drill:
        _run_warm(drill, scenario, choice, gate, by_webhook=True)


@verb(app, "quiesce")
def quiesce_verb(
    use_case: UseCaseName, gate: QuiesceFlags, scenario: ScenarioId = None, as_json: AsJson = False
) -> None:
    with _held(use_case) as drill:
        chosen = drill.use_case.scenario(scenario) if scenario else drill.use_case.default_scenario
        drill.require_up()
        drill.abandon_run()
        try:
            quiet = quiesce(drill, chosen, gate, by_default=not scenario)
        except StillNoisy as noisy:
            terminal.known.update(quiet=False, scenario_id=chosen and chosen.id, reason=str(noisy))
            raise
    if as_json:
        scope, exempt = list(quiet.scope.services), quiet.exempt
        say_json({"quiet": True, "scenario_id": quiet.scenario, "scope": scope, "exempt": exempt})


@verb(app, "arm")
def arm(
    use_case: UseCaseName,
    gate: QuiesceFlags,
    scenario: ScenarioId = None,
    seed: Seed = None,
    as_json: AsJson = False,
) -> None:
    with _armed(use_case, as_json, seed) as drill:
        arming.arm(drill, scenario, gate)


@verb(app, "arm-regress")
def arm_regress(
    use_case: UseCaseName, scenario: ScenarioId = None, seed: Seed = None, as_json: AsJson = False
) -> None:
    with _armed(use_case, as_json, seed) as drill:
        arming.regress(drill, drill.use_case.scenario(scenario))


@verb(app, "arm-fire")
def arm_fire(use_case: UseCaseName, scenario: ScenarioId = None, as_json: AsJson = False) -> None:
    with _armed(use_case, as_json) as drill:
        arming.fire(drill, scenario)


@verb(app, "agent")
def agent(use_case: UseCaseName, access: AccessOptions, scenario: ScenarioId = None) -> None:
    loaded = load_use_case(use_case)
    with (
        show_progress() as progress,
        take_work_area(loaded, scenario, access, progress) as held,
    ):
        area, brief, run = held
        if area.launcher.sandbox.name == "none":
            progress.warn("This shell is not confined: it can see the use case and its solutions.")
        progress.pause()
        print(printable(brief), flush=True)
        ended = open_shell(area, access)
    kept = run.folder / "work"
    if ended.submission:
        then = f"`forge run {loaded.location.argument}` grades it, unless one is already waiting."
        return tell(f"\nThe workspace is submitted. {then}")
    # A shell that a signal ended was stopped by the command that is closing the run.
    if not area.folder.exists() or (isinstance(ended.outcome, int) and ended.outcome < 0):
        return tell(f"\nThe attempt ended, and nothing was submitted. Your work is kept in {kept}.")
    why = f" (it {ended.outcome})" if isinstance(ended.outcome, str) else ""
    return tell(
        f"\nNothing was submitted{why}. Your edits stay for the next shell. Once the run ends, "
        f"they are kept in {kept}."
    )


@verb(app, "agent-up")
def agent_up(
    use_case: UseCaseName,
    access: AccessOptions,
    gate: QuiesceFlags,
    scenario: ScenarioId = None,
    seed: Seed = None,
) -> None:
    arm(use_case, gate, scenario, seed)
    agent(use_case, access, scenario)


@verb(app, "run")
def run(
    use_case: UseCaseName,
    choice: ResponderOptions,
    hosting: HostingOptions,
    scenario: ScenarioId = None,
    as_json: AsJson = False,
) -> None:
    with _graded(use_case, hosting, as_json) as drill:
        lifecycle.respond(drill, scenario, choice)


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
    _finish(found, as_json)


def _run_warm(
    drill: Drill, asked: str | None, choice: Choice, gate: QuiesceOptions, by_webhook: bool = False
) -> None:
    chosen = drill.use_case.scenario(asked)
    drill.require_up()
    lifecycle.check_inputs(drill, chosen, choice)
    lifecycle.run_warm(drill, asked, choice, gate, by_webhook=by_webhook)


@contextmanager
def _held(use_case: str, seed: int | None = None) -> Iterator[Drill]:
    loaded = load_use_case(use_case)
    with show_progress() as progress, Drill.claim(loaded, progress) as drill:
        drill.seed = seed
        try:
            yield drill
        finally:
            if drill.closed:
                # Where the command fails, --json still gives the run's record.
                with suppress(ForgeError):
                    terminal.known.update(drill.record.document())


@contextmanager
def _graded(
    use_case: str, hosting: Hosting, as_json: bool, seed: int | None = None
) -> Iterator[Drill]:
    """Whatever ended the run, its verdict is the command's result."""
    with _held(use_case, seed) as drill:
        drill.hosting = hosting
        try:
            with drill.recording_failure():
                yield drill
        except KeyboardInterrupt:
            if drill.closed:
                drill.progress.warn(f"Interrupted. The record is in {drill.closed.folder}.")
            raise
        assert drill.closed
        drill.progress.pause()
        _finish(drill.closed, as_json)


@contextmanager
def _armed(use_case: str, as_json: bool, seed: int | None = None) -> Iterator[Drill]:
    with _held(use_case, seed) as drill:
        yield drill
        drill.progress.pause()
        state = drill.state
        if as_json:
            say_json({"state": state.phase, "run_id": drill.run.id, "scenario_id": state.scenario})
        else:
            then = drill.hint("run" if state.phase == "armed" else "arm-fire")
            print(f"Run {drill.run.id} is {state.phase} with {state.scenario}. Next: {then}")


def _finish(run: Run, as_json: bool) -> None:
    show_verdict(record := run.verify(), as_json)
    raise typer.Exit(EXIT_CODES[record.verdict])
