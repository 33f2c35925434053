"""Putting the fault in, and going back to it."""

from collections.abc import Iterator
from contextlib import contextmanager

from forge.drill.drill import Drill
from forge.stack.load import edge
from forge.stack.runtimes.runtime import WillNotStart
from forge.timeline import events as ev


def inject(drill: Drill) -> None:
    stack, scenario = drill.stack, drill.scenario
    stack.progress.phase("Inject the fault")
    stack.run.timeline.append(ev.Injecting())
    if drill.healthy:
        # A past outage began on data, and with logs, that its fix had never touched.
        with _outage_allowed(drill):
            stack.supervisor.restore(drill.faulty)
        stack.supervisor.run_commands(scenario.spec.data.commands, scenario.file)
        stack.supervisor.start_load(scenario.load, scenario.audit)
    drill.faults.apply(stack.supervisor)
    with _outage_allowed(drill):
        stack.supervisor.deploy(drill.faulty, is_fault=True)
        drill.faults.start(stack.supervisor)


def roll_back(drill: Drill) -> None:
    """Code and data as they were when the fault went in, under load again."""
    drill.stack.run.timeline.append(ev.RollingBack())
    drill.stack.layout.hand_off.unlink(missing_ok=True)
    with _outage_allowed(drill):
        drill.stack.supervisor.roll_back(again=drill.scenario)
        drill.faults.start(drill.stack.supervisor)


@contextmanager
def _outage_allowed(drill: Drill) -> Iterator[None]:
    """Where the alert can see it, a service that will not start may be the very fault."""
    try:
        yield
    except WillNotStart as error:
        if {it.partition("{")[0] for it in drill.terms.selectors}.isdisjoint(("up", edge.JOURNEYS)):
            raise
        drill.stack.progress.note(f"with the fault in, {str(error).partition('. ')[0]}")
