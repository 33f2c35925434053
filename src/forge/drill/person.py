"""An incident that was left armed: for a person in `forge agent`, and for `forge run`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from forge.agents.access import Access
from forge.agents.choice import ResponderChoice
from forge.agents.responders.scripted import Scripted
from forge.agents.work_area import WorkArea, read_submission
from forge.drill import lifecycle
from forge.drill.backend import DrillBackend
from forge.drill.drill import Drill
from forge.drill.stacks.handle import StackHandle
from forge.drill.steps.respond import choose_responder
from forge.errors import BadInput
from forge.incident.brief import write_brief
from forge.incident.progress import Progress
from forge.incident.run import Run
from forge.stack.claims import Busy, claim, is_claimed
from forge.stack.layout import Layout
from forge.usecase.model import UseCase


@contextmanager
def take_work_area(
    use_case: UseCase, asked: str | None, access: Access, progress: Progress
) -> Iterator[tuple[WorkArea, str, Run]]:
    """The armed incident's work area, brief and run, for one person at a time."""
    layout = Layout.of(use_case.location)
    try:
        with StackHandle.claim(use_case, progress) as stack:
            backend = DrillBackend(Drill.under_way(stack, asked, "armed", after="arm"))
            if not backend.area.tools.host.exists():
                backend.area.prepare(write_brief(backend.trigger(), backend.surroundings))
    except Busy:
        if not (layout.work_area / "awaited").exists():
            raise
        stack = StackHandle(use_case, layout, progress)
        backend = DrillBackend(Drill(stack, stack.state.scenario))
    access.check(backend.area.launcher.sandbox.hidden)
    backend.hide(access.masker | backend.area.launcher.secrets.masker)
    if backend.area.left():
        raise BadInput(f"A submission is already waiting. Run {stack.hint('run')}.")
    with claim(layout.run / "shell", "Somebody already has a shell open on this incident"):
        brief = (backend.area.tools.host / "brief.md").read_text(encoding="utf-8")
        yield backend.area, brief, stack.run


def respond_to_armed(stack: StackHandle, asked: str | None, choice: ResponderChoice) -> None:
    """What is refused here leaves the incident armed."""
    drill = Drill.under_way(stack, asked, "armed", after="arm")
    drill.choice = _with_waiting_person(stack, choice)
    choose_responder(drill)
    if isinstance(drill.responder, Scripted):
        drill.responder.tree(stack.repository, drill.faulty.commit)
    lifecycle.go_on(drill, lifecycle.RESPONDING)


def has_taken(layout: Layout) -> bool:
    """Whether a person has submitted a fix for the armed incident, or has a shell open on it."""
    return bool(read_submission(layout.work_area)) or is_claimed(layout.run / "shell")


def _with_waiting_person(stack: StackHandle, choice: ResponderChoice) -> ResponderChoice:
    """A person's work is never passed over for another responder's."""
    if not has_taken(stack.layout):
        return choice
    chosen = choice.patch or choice.agent or choice.agent_cmd or choice.model
    if chosen or choice.runner not in (None, "external"):
        raise BadInput(
            f"A person has taken this incident. Run {stack.hint('run')} with no responder to "
            f"grade their work, or {stack.hint('arm')} to start afresh."
        )
    return replace(choice, runner="external")
