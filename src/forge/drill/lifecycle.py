"""A drill, from top to bottom. The command line, campaigns and the Python API all use this list.

Every run takes every step, so nothing depends on whether its stack has had an earlier one.
"""

from collections.abc import Callable, Sequence

from forge.drill.drill import Drill
from forge.drill.steps.healthy import check_healthy
from forge.drill.steps.inject import inject
from forge.drill.steps.page import await_page
from forge.drill.steps.prepare import check_inputs, open_run, prepare
from forge.drill.steps.quiesce import await_quiet
from forge.drill.steps.respond import choose_responder, close, respond
from forge.incident.record import Record

Step = Callable[[Drill], None]

ARMING: Sequence[Step] = (
    prepare,  # Commit the fault, and start the healthy revision on new data.
    await_quiet,  # Wipe the monitor, and wait until nothing alerts.
    check_healthy,  # See that the healthy revision serves users.
    inject,  # Put the fault in.
    await_page,  # Wait until its alert fires, and users are harmed.
)
RESPONDING: Sequence[Step] = (
    respond,  # For each attempt: the responder, CI, the deploy, the window and the audit.
    close,  # Stop the load, and write the record.
)
STEPS = (*ARMING, *RESPONDING)


def run(drill: Drill, steps: Sequence[Step] = STEPS) -> Record:
    """On a stack that is up. `aborted` and `error` are records like any other."""
    with drill.stack.recording_failure():
        choose_responder(drill)
        begin(drill, steps)
    return drill.stack.record


def run_cold(drill: Drill) -> Record:
    """On a stack that is started for it, and stopped after it."""
    check_inputs(drill)
    try:
        drill.stack.up(confined=not drill.choice.no_sandbox, scraped=False, seed=drill.seed)
        return run(drill)
    finally:
        drill.stack.down()


def begin(drill: Drill, steps: Sequence[Step]) -> None:
    """A new run, as far as these steps take it."""
    open_run(drill)
    go_on(drill, steps)


def go_on(drill: Drill, steps: Sequence[Step]) -> None:
    """With the run that is open. Whatever goes wrong, it gets its record."""
    drill.run_another = run
    with drill.stack.closing_on_failure():
        for step in steps:
            step(drill)
