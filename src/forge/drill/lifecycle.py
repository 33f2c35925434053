"""The one lifecycle of a drill. The command line, campaigns and the Python API all run it."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from forge.agents.choice import Choice
from forge.agents.person import Person
from forge.agents.responder import Responder
from forge.agents.scripted import Scripted
from forge.drill import early_ci
from forge.drill.arm import arm, open_scenario
from forge.drill.backend import DrillBackend, ci_of
from forge.drill.controller import Drill
from forge.drill.person import with_waiting_person
from forge.drill.quiesce import QuiesceOptions
from forge.errors import ForgeError
from forge.incident import guards, learning, preparation
from forge.incident.conductor import Conductor
from forge.incident.preparation import require_confinable, require_sandbox
from forge.incident.record import Record
from forge.incident.rungs import KNOWN_FIX, REASONING, IncidentClimb, Memory, Rungs
from forge.stack.git import history
from forge.stack.git.repository import Repository
from forge.timeline.events import Taken
from forge.usecase.loading import check_expected
from forge.usecase.model import Scenario


def run_cold(
    drill: Drill, asked: str | None, choice: Choice, options: QuiesceOptions | None = None
) -> Record:
    """One incident, on a stack that is started for it and stopped after it."""
    check_inputs(drill, drill.use_case.scenario(asked), choice)
    try:
        new = drill.up(confined=not choice.no_sandbox, scraped=False)
        return run_warm(drill, asked, choice, options, new_stack=new)
    finally:
        drill.down()


def run_warm(
    drill: Drill,
    asked: str | None,
    choice: Choice,
    options: QuiesceOptions | None = None,
    *,
    memory: Memory | None = None,
    by_webhook: bool = False,
    new_stack: bool = False,
    while_healthy: Callable[[], None] | None = None,
    while_armed: Callable[[], None] = lambda: None,
) -> Record:
    """Arm, respond, grade. `aborted` and `error` are records like any other."""
    with drill.recording_failure():
        responder = checked_responder(drill, scenario := drill.use_case.scenario(asked), choice)
        while_idle = partial(early_ci.run, drill, scenario, responder)
        arm(drill, asked, options, while_healthy, new_stack, while_idle)
        with drill.closing_on_failure():
            while_armed()
            respond(drill, asked, choice, memory, by_webhook)
    return drill.record


@contextmanager
def taken(
    drill: Drill, backend: DrillBackend, described: dict[str, Any], choice: Choice
) -> Iterator[Conductor]:
    """The armed incident in a responder's hands. However the block ends, the run has a record."""
    conductor = Conductor(backend, drill.run, drill.progress, choice.soak)
    drill.change(phase="running")
    with drill.closing_on_failure():
        conductor.timeline.append(Taken(responder=described))
        try:
            yield conductor
        finally:
            drill.masker = conductor.transcript.masker
    drill.close()


def respond(
    drill: Drill,
    asked: str | None,
    choice: Choice,
    memory: Memory | None = None,
    by_webhook: bool = False,
) -> None:
    """Only the ladder has a `memory`; by default, the home's."""
    scenario = open_scenario(drill, asked, ["armed"], "arm")
    backend = DrillBackend(drill, scenario, by_webhook)
    choice = with_waiting_person(drill, backend.area, choice)
    responder = checked_responder(drill, scenario, choice)
    backend.for_a_person = isinstance(responder, Person)
    if isinstance(responder, Scripted):
        responder.tree(backend.area.repository, backend.area.base)
    described = responder.describe() if responder else {}
    with taken(drill, backend, described | {"runner": choice.kind}, choice) as conductor:
        if responder and choice.kind != "ladder":
            return _attempt(conductor, responder, choice.attempts or 1)
        memory = memory or Memory.of_home()
        conductor.hide(choice.access.masker)
        backend.guards = guards.shipped(drill.use_case) if memory.lessons else ()
        rungs = Rungs(conductor, drill.use_case.name, responder, memory)
        climb = rungs.climb(backend.page(), choice.attempts)
        if memory.lessons:
            _log_lesson(drill, scenario, backend, conductor, climb)
        if rungs.failure:
            raise rungs.failure
    return None


def _attempt(conductor: Conductor, responder: Responder, attempts: int) -> None:
    tier, feedback = KNOWN_FIX if isinstance(responder, Scripted) else REASONING, list[str]()
    for _ in range(attempts):
        outcome = conductor.attempt(responder, tier, feedback)
        if outcome.grade.verdict not in ("failed", "rejected"):
            return
        feedback.append(outcome.feedback)


def _log_lesson(
    drill: Drill,
    scenario: Scenario,
    backend: DrillBackend,
    conductor: Conductor,
    climb: IncidentClimb,
) -> None:
    def guard_holds(lesson: str) -> bool:
        own = [guard for guard in backend.guards if guard.lesson == lesson]
        log = drill.layout.run / "guard.log"
        if holds := bool(own) and not guards.gate(ci_of(drill), backend.area.base, own, log).ok:
            drill.progress.note(f"The guard of {lesson} holds: this fault is red in CI.")
        return holds

    # By what the fault is, not by what its scenario is called.
    healthy, inject = Repository(drill.layout.origin).resolve(), scenario.spec.inject
    change = learning.changed_lines(drill.repository.diff(healthy, backend.area.base))
    fault = change, inject.env, [*inject.commands, *inject.after_start]
    id = learning.lesson_id(drill.use_case.name, climb.subject.name, *fault)
    try:
        learning.log_occurrence(id, drill.use_case, conductor, climb, guard_holds)
    except ForgeError as error:
        # The verdict was earned, whatever state the ledger is in.
        drill.progress.warn(f"The lesson {id} was not logged: {error}")


def check_inputs(drill: Drill, scenario: Scenario, choice: Choice) -> None:
    """Find out now, with nothing started, whether the patches apply and the responder exists."""
    check_expected(drill.use_case, scenario)
    responder = choice.responder(scenario, lambda: None)
    preparation.set_up(drill.use_case, drill.layout, drill.progress)
    with tempfile.TemporaryDirectory(dir=drill.layout.folder) as scratch:
        repository = Repository.create(Path(scratch, "git"), drill.layout.origin)
        fault = history.commit_fault(repository, scenario)
        if isinstance(responder, Scripted):
            responder.tree(repository, fault)


def checked_responder(drill: Drill, scenario: Scenario, choice: Choice) -> Responder | None:
    """The responder, once it is known that this stack can hold it."""

    def announce() -> None:
        drill.progress.note(f"Waiting for a person: run {drill.hint('agent')} in another terminal.")

    if choice.kind == "ladder":
        what = "The ladder runs fixes and guards that agents wrote, so it"
        require_sandbox(drill.launcher.sandbox.name, choice.no_sandbox, what)
    if responder := choice.responder(scenario, announce):
        require_confinable(responder, drill.launcher.sandbox, choice)
    return responder
