"""Handing the armed incident to a responder, or to the ladder."""

from dataclasses import replace
from typing import Any

from forge import home
from forge.agents.responder import Responder
from forge.agents.responders.person import Person
from forge.agents.responders.scripted import Scripted
from forge.drill.advice import Advice, Adviser
from forge.drill.backend import DrillBackend, ci_of
from forge.drill.drill import Drill
from forge.errors import BadInput, CannotJudge, ForgeError
from forge.incident.conductor import Conductor
from forge.incident.ladder import guards, learning
from forge.incident.ladder.rungs import KNOWN_FIX, REASONING, IncidentClimb, Memory, Rungs
from forge.stack.git.repository import Repository
from forge.stack.supervisor import client
from forge.timeline.events import Taken


def choose_responder(drill: Drill) -> None:
    """It is refused before a run depends on it, if this stack cannot hold it."""
    stack, choice = drill.stack, drill.choice

    def announce(limit: str) -> None:
        opens = home.shell_command(stack.use_case.location.folder)
        stack.progress.note(f"Waiting for a person, for up to {limit}. In another terminal, run:")
        stack.progress.note(opens)
        stack.progress.pause()  # So that the command is printed whole, and can be copied.

    def require_stack() -> None:
        if not client.reach(stack.layout):
            raise CannotJudge("The stack went down while the run waited for a person.")

    if choice.kind == "ladder":
        what = "The ladder runs fixes and guards that agents wrote, so it"
        stack.require_confined(choice.no_sandbox, what)
    drill.responder = choice.responder(drill.scenario)
    if isinstance(drill.responder, Person):
        if choice.advice:
            raise BadInput("--advice needs --agent, --agent-cmd, --model or --patch.")
        drill.responder = replace(drill.responder, announce=announce, check=require_stack)
    for it in (it for it in (drill.responder, choice.executor) if it and it.needs_sandbox):
        stack.require_confined(choice.no_sandbox)
        it.access.check(stack.launcher.sandbox.hidden)


def respond(drill: Drill) -> None:
    responder, choice, backend = drill.responder, drill.choice, DrillBackend(drill)
    backend.for_a_person = isinstance(responder, Person)
    if responder and choice.advice:
        responder = Adviser(responder, Advice(drill, backend))
    described = responder.describe() if responder else {}
    conductor = take(drill, backend, described | {"runner": choice.kind})
    if responder and choice.kind != "ladder":
        _attempt(conductor, responder, choice.attempts or 1)
    else:
        _climb(drill, backend, conductor)


def take(drill: Drill, backend: DrillBackend, described: dict[str, Any]) -> Conductor:
    """From here on, the incident is in a responder's hands."""
    conductor = Conductor(backend, drill.stack.run, drill.stack.progress, drill.choice.soak)
    drill.stack.change(phase="running")
    conductor.timeline.append(Taken(responder=described))
    return conductor


def close(drill: Drill) -> None:
    drill.stack.close()


def _attempt(conductor: Conductor, responder: Responder, attempts: int) -> None:
    tier, feedback = KNOWN_FIX if isinstance(responder, Scripted) else REASONING, list[str]()
    for _ in range(attempts):
        outcome = conductor.attempt(responder, tier, feedback)
        if outcome.grade.verdict not in ("failed", "rejected"):
            return
        feedback.append(outcome.feedback)


def _climb(drill: Drill, backend: DrillBackend, conductor: Conductor) -> None:
    use_case, memory = drill.stack.use_case, drill.memory or Memory.of_home()
    conductor.hide(drill.choice.access.masker)
    backend.guards = guards.shipped(use_case) if memory.lessons else ()
    rungs = Rungs(conductor, use_case.name, drill.responder, memory)
    climb = rungs.climb(backend.page(), drill.choice.attempts)
    if memory.lessons:
        _log_lesson(drill, backend, conductor, climb)
    if rungs.failure:
        raise rungs.failure


def _log_lesson(
    drill: Drill, backend: DrillBackend, conductor: Conductor, climb: IncidentClimb
) -> None:
    stack, base = drill.stack, backend.area.base

    def guard_holds(lesson: str) -> bool:
        own = [guard for guard in backend.guards if guard.lesson == lesson]
        log = stack.layout.run / "guard.log"
        if holds := bool(own) and not guards.gate(ci_of(stack), base, own, log).ok:
            stack.progress.note(f"The guard of {lesson} holds: this fault is red in CI.")
        return holds

    # By what the fault is, not by what its scenario is called.
    change = stack.repository.diff(Repository(stack.layout.origin).resolve(), base)
    fault = learning.changed_lines(change), drill.faults.settings, drill.faults.actions
    id = learning.lesson_id(stack.use_case.name, climb.subject.name, *fault)
    try:
        learning.log_occurrence(id, stack.use_case, conductor, climb, guard_holds)
    except ForgeError as error:
        # The verdict was earned, whatever state the ledger is in.
        stack.progress.warn(f"The lesson {id} was not logged: {error}")
