"""The verbs `run` and `agent`: an armed incident goes to a responder, and ends in a record."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from forge.agents.access import Access
from forge.agents.choice import Choice
from forge.agents.desk import Desk
from forge.agents.responder import Responder
from forge.agents.scripted import Scripted
from forge.errors import BadInput
from forge.incident import preparation
from forge.incident.arm import open_scenario
from forge.incident.brief import write_brief
from forge.incident.conductor import Conductor
from forge.incident.drill import Drill
from forge.incident.progress import Progress
from forge.incident.record import Record
from forge.incident.stage import DrillStage
from forge.incident.state import Busy, claim, is_claimed
from forge.stack import history, sandbox
from forge.stack.layout import Layout
from forge.stack.repository import Repository
from forge.usecase.loading import check_expected
from forge.usecase.model import Scenario, UseCase

# The ladder's tiers, by which every attempt is filed: a given patch is a known fix.
KNOWN_FIX, REASONING = 1, 2


def run(drill: Drill, asked: str | None, choice: Choice) -> Record:
    scenario = open_scenario(drill, asked, ["armed"], "arm")
    stage = DrillStage(drill, scenario)
    choice = _with_person_at_desk(drill, stage.desk, choice)
    responder = vet(drill, scenario, choice)
    assert responder
    if isinstance(responder, Scripted):
        responder.tree(stage.desk.repository, stage.desk.base)
    drill.change(phase="running")
    with drill.closing_on_failure():
        drill.run.timeline.append("taken", responder=responder.describe())
        conductor, feedback = Conductor(stage, drill.run, drill.progress), list[str]()
        for _ in range(choice.attempts or 1):
            tier = KNOWN_FIX if choice.kind == "scripted" else REASONING
            outcome = conductor.attempt(responder, tier, feedback)
            if outcome.grade.verdict not in ("failed", "rejected"):
                break
            feedback.append(outcome.feedback)
    drill.close()
    assert drill.closed
    return drill.closed.record()


def rehearse(drill: Drill, scenario: Scenario, choice: Choice) -> None:
    """Find out now, with nothing started, whether the patches apply and the responder exists."""
    check_expected(drill.use_case, scenario)
    responder = choice.responder(scenario, lambda: None)
    preparation.set_up(drill.use_case, drill.layout, drill.progress)
    with tempfile.TemporaryDirectory(dir=drill.layout.folder) as scratch:
        repository = Repository.create(Path(scratch, "git"), drill.layout.origin)
        fault = history.commit_fault(repository, scenario)
        if isinstance(responder, Scripted):
            responder.tree(repository, fault)


def vet(drill: Drill, scenario: Scenario, choice: Choice) -> Responder | None:
    """The responder, once it is known that this stack can hold it."""

    def announce() -> None:
        drill.progress.note(f"Waiting for a person: run {drill.hint('agent')} in another terminal.")

    responder, confinement = choice.responder(scenario, announce), drill.launcher.sandbox
    if responder and responder.needs_sandbox:
        require_sandbox(confinement.name, choice.no_sandbox)
        responder.access.check(confinement.hidden)
    return responder


def require_sandbox(confinement: str, waived: bool) -> None:
    if confinement == "none" and not waived:
        cause = sandbox.why_no_bubblewrap() or "this stack was started with --no-sandbox."
        raise BadInput(
            f"An agent needs the sandbox, but {cause} To let it run with all your rights, give "
            "--no-sandbox."
        )


@contextmanager
def take_desk(
    use_case: UseCase, asked: str | None, access: Access, progress: Progress
) -> Iterator[tuple[Desk, str]]:
    """The armed incident's desk and brief, for one person at a time."""
    layout = Layout.of(use_case.location)
    try:
        with Drill.claim(use_case, progress) as drill:
            stage = DrillStage(drill, open_scenario(drill, asked, ["armed"], "arm"))
            if not stage.desk.tools.host.exists():
                stage.desk.prepare(write_brief(stage.trigger(), stage.surroundings))
    except Busy:
        if not (layout.desk / "awaited").exists():
            raise
        drill = Drill(use_case, layout, progress)
        stage = DrillStage(drill, use_case.scenario(drill.state.scenario))
    access.check(stage.desk.launcher.sandbox.hidden)
    if stage.desk.left():
        raise BadInput(f"A submission is already waiting. Run {drill.hint('run')}.")
    with claim(layout.run / "shell", "Somebody already has a shell open on this incident"):
        yield stage.desk, (stage.desk.tools.host / "brief.md").read_text(encoding="utf-8")


def _with_person_at_desk(drill: Drill, desk: Desk, choice: Choice) -> Choice:
    """A person's work is never thrown away for another responder's."""
    if not (desk.left() or is_claimed(drill.layout.run / "shell")):
        return choice
    chosen = choice.patch or choice.agent or choice.agent_cmd or choice.model
    if chosen or choice.runner not in (None, "external"):
        raise BadInput(
            f"A person has taken this incident. Run {drill.hint('run')} with no responder to "
            f"grade their work, or {drill.hint('arm')} to drop it."
        )
    return replace(choice, runner="external")
