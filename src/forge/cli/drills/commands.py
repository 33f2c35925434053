"""The verbs of a drill, from the wait for quiet to the verdict."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import typer

from forge.agents.responders.person import open_shell
from forge.cli.drills.hosting import RuntimeOptions
from forge.cli.drills.options import (
    AccessOptions,
    LadderOptions,
    QuiesceFlags,
    ResponderOptions,
    Seed,
)
from forge.cli.drills.verbs import ScenarioId, UseCaseName, verb
from forge.cli.drills.verify import finish
from forge.cli.output import terminal
from forge.cli.output.json_option import AsJson
from forge.cli.output.progress import show_progress
from forge.cli.output.terminal import printable, say_json, tell
from forge.drill import lifecycle
from forge.drill.drill import Drill
from forge.drill.person import respond_to_armed, take_work_area
from forge.drill.stacks.handle import StackHandle
from forge.drill.steps.page import await_page
from forge.drill.steps.prepare import check_inputs
from forge.drill.steps.quiesce import StillNoisy, await_quiet, quiesce
from forge.errors import BadInput, ForgeError
from forge.faults.injection import load_use_case
from forge.stack.runtimes.hosting import RuntimeChoice

app = typer.Typer()


@verb(app, "e2e")
def e2e(
    use_case: UseCaseName,
    choice: ResponderOptions,
    quiescing: QuiesceFlags,
    hosting: RuntimeOptions,
    scenario: ScenarioId = None,
    seed: Seed = None,
    as_json: AsJson = False,
) -> None:
    with _graded(use_case, hosting, as_json) as stack:
        lifecycle.run_cold(Drill(stack, scenario, choice, quiescing, seed))


@verb(app, "incident")
def incident(
    use_case: UseCaseName,
    choice: ResponderOptions,
    quiescing: QuiesceFlags,
    hosting: RuntimeOptions,
    scenario: ScenarioId = None,
    seed: Seed = None,
    as_json: AsJson = False,
) -> None:
    with _graded(use_case, hosting, as_json) as stack:
        _run_warm(Drill(stack, scenario, choice, quiescing, seed))


@verb(app, "auto")
def auto(
    use_case: UseCaseName,
    choice: LadderOptions,
    quiescing: QuiesceFlags,
    hosting: RuntimeOptions,
    scenario: ScenarioId = None,
    seed: Seed = None,
    as_json: AsJson = False,
) -> None:
    if choice.kind != "ladder":
        raise BadInput(f"auto runs the ladder. For --runner {choice.kind}, use `forge incident`.")
    with _graded(use_case, hosting, as_json) as stack:
        _run_warm(Drill(stack, scenario, choice, quiescing, seed, by_webhook=True))


@verb(app, "quiesce")
def quiesce_verb(
    use_case: UseCaseName,
    quiescing: QuiesceFlags,
    scenario: ScenarioId = None,
    as_json: AsJson = False,
) -> None:
    with _held(use_case) as stack:
        chosen = stack.use_case.scenario(scenario) if scenario else stack.use_case.default_scenario
        stack.require_up()
        stack.abandon_run()
        stack.undo_fault()
        try:
            quiet = quiesce(stack, chosen, quiescing, by_default=not scenario)
        except StillNoisy as noisy:
            terminal.known.update(quiet=False, scenario_id=chosen and chosen.id, reason=str(noisy))
            raise
    if as_json:
        scope, exempt = list(quiet.scope.services), quiet.exempt
        say_json({"quiet": True, "scenario_id": quiet.scenario, "scope": scope, "exempt": exempt})


@verb(app, "arm")
def arm(
    use_case: UseCaseName,
    quiescing: QuiesceFlags,
    scenario: ScenarioId = None,
    seed: Seed = None,
    as_json: AsJson = False,
) -> None:
    with _armed(use_case, as_json) as stack:
        lifecycle.begin(Drill(stack, scenario, quiescing=quiescing, seed=seed), lifecycle.ARMING)


@verb(app, "arm-regress")
def arm_regress(
    use_case: UseCaseName, scenario: ScenarioId = None, seed: Seed = None, as_json: AsJson = False
) -> None:
    with _armed(use_case, as_json) as stack:
        steps = [it for it in lifecycle.ARMING if it not in (await_quiet, await_page)]
        lifecycle.begin(Drill(stack, scenario, seed=seed), steps)
        stack.change(phase="regressed")


@verb(app, "arm-fire")
def arm_fire(use_case: UseCaseName, scenario: ScenarioId = None, as_json: AsJson = False) -> None:
    with _armed(use_case, as_json) as stack:
        drill = Drill.under_way(stack, scenario, "regressed", "armed", after="arm-regress")
        stack.change(phase="arming")
        lifecycle.go_on(drill, [await_page])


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
    quiescing: QuiesceFlags,
    scenario: ScenarioId = None,
    seed: Seed = None,
) -> None:
    arm(use_case, quiescing, scenario, seed)
    agent(use_case, access, scenario)


@verb(app, "run")
def run(
    use_case: UseCaseName,
    choice: ResponderOptions,
    hosting: RuntimeOptions,
    scenario: ScenarioId = None,
    as_json: AsJson = False,
) -> None:
    with _graded(use_case, hosting, as_json) as stack:
        respond_to_armed(stack, scenario, choice)


def _run_warm(drill: Drill) -> None:
    drill.stack.use_case.scenario(drill.asked)
    drill.stack.require_up()
    check_inputs(drill)
    lifecycle.run(drill)


@contextmanager
def _held(use_case: str) -> Iterator[StackHandle]:
    loaded = load_use_case(use_case)
    with show_progress() as progress, StackHandle.claim(loaded, progress) as stack:
        try:
            yield stack
        finally:
            if stack.closed:
                # Where the command fails, --json still gives the run's record.
                with suppress(ForgeError):
                    terminal.known.update(stack.record.document())


@contextmanager
def _graded(use_case: str, hosting: RuntimeChoice, as_json: bool) -> Iterator[StackHandle]:
    """Whatever ended the run, its verdict is the command's result."""
    with _held(use_case) as stack:
        stack.hosting = hosting
        try:
            with stack.recording_failure():
                yield stack
        except KeyboardInterrupt:
            if stack.closed:
                stack.progress.warn(f"Interrupted. The record is in {stack.closed.folder}.")
            raise
        assert stack.closed
        stack.progress.pause()
        finish(stack.closed, as_json)


@contextmanager
def _armed(use_case: str, as_json: bool) -> Iterator[StackHandle]:
    with _held(use_case) as stack:
        yield stack
        stack.progress.pause()
        state = stack.state
        if as_json:
            say_json({"state": state.phase, "run_id": stack.run.id, "scenario_id": state.scenario})
        else:
            then = stack.hint("run" if state.phase == "armed" else "arm-fire")
            print(f"Run {stack.run.id} is {state.phase} with {state.scenario}. Next: {then}")
