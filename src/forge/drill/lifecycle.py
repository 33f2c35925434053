"""The verbs `run` and `agent`: an armed incident goes to a responder, and ends in a record."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from forge.agents.access import Access
from forge.agents.choice import Choice
from forge.agents.responder import Responder
from forge.agents.scripted import Scripted
from forge.agents.work_area import WorkArea
from forge.drill.arm import open_scenario
from forge.drill.backend import DrillBackend, ci_of
from forge.drill.controller import Drill
from forge.errors import BadInput, ForgeError
from forge.incident import guards, learning, preparation
from forge.incident.brief import write_brief
from forge.incident.conductor import Conductor
from forge.incident.preparation import require_confinable
from forge.incident.progress import Progress
from forge.incident.record import Record
from forge.incident.rungs import KNOWN_FIX, REASONING, IncidentClimb, Memory, Rungs
from forge.stack.claims import Busy, claim, is_claimed
from forge.stack.git import history
from forge.stack.git.repository import Repository
from forge.stack.layout import Layout
from forge.usecase.loading import check_expected
from forge.usecase.model import Scenario, UseCase


def run(
    drill: Drill,
    asked: str | None,
    choice: Choice,
    memory: Memory | None = None,
    by_webhook: bool = False,
) -> Record:
    """Only the ladder has a `memory`; by default, the home's."""
    scenario = open_scenario(drill, asked, ["armed"], "arm")
    backend = DrillBackend(drill, scenario, by_webhook)
    choice = _with_waiting_person(drill, backend.area, choice)
    responder = checked_responder(drill, scenario, choice)
    if isinstance(responder, Scripted):
        responder.tree(backend.area.repository, backend.area.base)
    conductor = Conductor(backend, drill.run, drill.progress)
    described = responder.describe() if responder else {}
    drill.change(phase="running")
    try:
        with drill.closing_on_failure():
            drill.run.timeline.append("taken", responder=described | {"runner": choice.kind})
            if responder and choice.kind != "ladder":
                _respond(conductor, responder, choice.attempts or 1)
            else:
                memory = memory or Memory.of_home()
                backend.guards = guards.shipped(drill.use_case) if memory.lessons else ()
                rungs = Rungs(conductor, drill.use_case.name, responder, memory)
                climb = rungs.climb(backend.page(), choice.attempts)
                if memory.lessons:
                    _log_lesson(drill, scenario, backend, conductor, climb)
                if rungs.failure:
                    raise rungs.failure
        drill.close()
    finally:
        conductor.transcript.mask_logs()
    assert drill.closed
    return drill.closed.record()


def _respond(conductor: Conductor, responder: Responder, attempts: int) -> None:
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
    id = learning.lesson_id(
        drill.use_case.name, climb.subject.name, change, inject.env, inject.commands
    )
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

    if responder := choice.responder(scenario, announce):
        require_confinable(responder, drill.launcher.sandbox, choice)
    return responder


@contextmanager
def take_work_area(
    use_case: UseCase, asked: str | None, access: Access, progress: Progress
) -> Iterator[tuple[WorkArea, str]]:
    """The armed incident's work area and brief, for one person at a time."""
    layout = Layout.of(use_case.location)
    try:
        with Drill.claim(use_case, progress) as drill:
            backend = DrillBackend(drill, open_scenario(drill, asked, ["armed"], "arm"))
            if not backend.area.tools.host.exists():
                backend.area.prepare(write_brief(backend.trigger(), backend.surroundings))
    except Busy:
        if not (layout.work_area / "awaited").exists():
            raise
        drill = Drill(use_case, layout, progress)
        backend = DrillBackend(drill, use_case.scenario(drill.state.scenario))
    access.check(backend.area.launcher.sandbox.hidden)
    if backend.area.left():
        raise BadInput(f"A submission is already waiting. Run {drill.hint('run')}.")
    with claim(layout.run / "shell", "Somebody already has a shell open on this incident"):
        yield backend.area, (backend.area.tools.host / "brief.md").read_text(encoding="utf-8")


def _with_waiting_person(drill: Drill, area: WorkArea, choice: Choice) -> Choice:
    """A person's work is never thrown away for another responder's."""
    if not (area.left() or is_claimed(drill.layout.run / "shell")):
        return choice
    chosen = choice.patch or choice.agent or choice.agent_cmd or choice.model
    if chosen or choice.runner not in (None, "external"):
        raise BadInput(
            f"A person has taken this incident. Run {drill.hint('run')} with no responder to "
            f"grade their work, or {drill.hint('arm')} to drop it."
        )
    return replace(choice, runner="external")
