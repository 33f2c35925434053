"""Before anything is measured: the inputs, the run's folder, and the revisions."""

import tempfile
from pathlib import Path

from forge import home
from forge.agents.responders.scripted import Scripted
from forge.drill.drill import Drill
from forge.drill.stacks.state import StackState
from forge.drill.terms import compressed_windows
from forge.incident import preparation
from forge.incident.run import Run
from forge.masking import Masker
from forge.stack.git.repository import Repository
from forge.stack.layout import renew
from forge.store import read_text, write_atomic
from forge.usecase.loading import check_expected


def check_inputs(drill: Drill) -> None:
    """Find out now, with nothing started, whether the patches apply and the responder exists."""
    stack = drill.stack
    check_expected(stack.use_case, drill.scenario)
    responder = drill.choice.responder(drill.scenario)
    _ = drill.choice.executor
    preparation.set_up(stack.use_case, stack.layout, stack.progress)
    with tempfile.TemporaryDirectory(dir=stack.layout.folder) as scratch:
        repository = Repository.create(Path(scratch, "git"), stack.layout.origin)
        faulty = drill.faults.commit(repository).faulty
        if isinstance(responder, Scripted):
            responder.tree(repository, faulty)


def open_run(drill: Drill) -> None:
    stack, scenario = drill.stack, drill.scenario
    check_expected(stack.use_case, scenario)
    stack.require_up()
    stack.abandon_run()
    stack.closed, stack.masker, location = None, Masker(), stack.use_case.location
    bundled = home.runs() / "records" / location.name / scenario.id
    records = bundled if location.bundled else scenario.folder / "records"

    def own(run: Run) -> None:
        folder, copy_to = (str(it).removeprefix(f"{home.home()}/") for it in (run.folder, records))
        state = StackState("arming", scenario.id, None, folder, None if stack.runs else copy_to)
        state.write(stack.layout)

    run = Run.open(
        stack.runs or home.runs(),
        stack.use_case,
        own,
        scenario_id=scenario.id,
        seed=stack.supervisor.use_seed(drill.seed),
        compressed=compressed_windows(stack.use_case),
        campaign=drill.campaign,
        confinement=stack.launcher.sandbox.name,
        runtime=stack.launcher.runtime,
        terms=drill.terms,
    )
    if scenario.root_cause.is_file():
        write_atomic(run.reference, read_text(scenario.root_cause))


def prepare(drill: Drill) -> None:
    stack = drill.stack
    stack.supervisor.restore()
    renew(stack.layout.run)
    Repository.create(stack.layout.repository, stack.layout.origin)
    revisions = drill.faults.commit(stack.repository, (stack.use_case, stack.run_seed))
    stack.change(fault=revisions.faulty, healthy=revisions.healthy)
    if revisions.healthy:
        stack.launcher_at(revisions.healthy)
        stack.supervisor.restore(drill.healthy)
    stack.launcher_at(revisions.faulty)
