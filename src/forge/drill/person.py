"""Handing an armed incident to a person, who works on it in `forge agent`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from forge.agents.access import Access
from forge.agents.choice import Choice
from forge.agents.work_area import WorkArea
from forge.drill.arm import open_scenario
from forge.drill.backend import DrillBackend
from forge.drill.controller import Drill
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
    backend.hide(access.masker | backend.area.launcher.secrets.masker)
    if backend.area.left():
        raise BadInput(f"A submission is already waiting. Run {drill.hint('run')}.")
    with claim(layout.run / "shell", "Somebody already has a shell open on this incident"):
        brief = (backend.area.tools.host / "brief.md").read_text(encoding="utf-8")
        yield backend.area, brief, drill.run


def with_waiting_person(drill: Drill, area: WorkArea, choice: Choice) -> Choice:
    """A person's work is never thrown away for another responder's."""
    if not (area.left() or is_claimed(drill.layout.run / "shell")):
        return choice
    chosen = choice.patch or choice.agent or choice.agent_cmd or choice.model
    if chosen or choice.runner not in (None, "external"):
        raise BadInput(
            f"A person has taken this incident. Run {drill.hint('run')} with no responder to "
            f"grade their work, or {drill.hint('arm')} to start afresh."
        )
    return replace(choice, runner="external")
