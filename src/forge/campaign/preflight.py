"""Find out that a responder can start, before a run is spent on it."""

import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from forge.agents.choice import ResponderChoice
from forge.agents.responders.builtin import Builtin
from forge.agents.responders.external import External
from forge.agents.work_area import WorkArea
from forge.campaign.spec import about
from forge.drill.drill import Drill
from forge.drill.stacks.handle import StackHandle
from forge.drill.steps.prepare import check_inputs
from forge.errors import BadInput
from forge.incident import preparation
from forge.incident.preparation import require_confinable
from forge.model import Message, ModelClient
from forge.stack import logs
from forge.stack.git.repository import Repository
from forge.stack.launcher import Launcher
from forge.stack.sandbox.policy import Sandbox

START_SECONDS = 3
MODEL_SECONDS = 60
# A shell's codes for a program that is not there or cannot be run, and interpreters' words for it.
CANNOT_RUN = (126, 127)
SIGNS = ("can't open file", "No module named", "Cannot find module", "cannot open /")


def check(
    stack: StackHandle,
    choices: Mapping[str, ResponderChoice],
    scenarios: Sequence[str],
    confined: bool,
) -> None:
    """It needs no stack, only the claim on one."""
    use_case = stack.use_case
    preparation.set_up(use_case, stack.layout, stack.progress)
    sandbox = preparation.choose_sandbox(use_case, confined, stack.progress, *stack.hidden)
    for name, choice in choices.items():
        with about(f"The responder {name} cannot start"):
            for scenario in scenarios:
                check_inputs(Drill(stack, scenario, choice))
            own = choice.responder(use_case.scenario(scenarios[0])), choice.executor
            for responder in filter(None, own):
                require_confinable(responder, sandbox, choice)
                if warning := responder.describe().get("warning"):
                    stack.progress.warn(f"{name}: {warning}")
                if isinstance(responder, Builtin):
                    greeting = Message("user", "Reply with the one word: ready")
                    ModelClient(responder.settings).chat([greeting], seconds=MODEL_SECONDS)
                elif isinstance(responder, External) and sandbox.name == "bubblewrap":
                    _start(stack, responder, sandbox)


def _start(stack: StackHandle, agent: External, sandbox: Sandbox) -> None:
    """Start it for a moment, with no brief and no network, so that it can spend nothing."""
    launcher = Launcher.of(stack.use_case, sandbox)
    with tempfile.TemporaryDirectory(dir=stack.layout.folder) as scratch:
        repository = Repository.create(Path(scratch, "git"), stack.layout.origin)
        folders = Path(scratch, "work-area"), stack.layout.run / "processes"
        area, log = (
            WorkArea(*folders, repository, repository.resolve(), launcher),
            Path(scratch, "log"),
        )
        area.prepare("")
        with area.policy(replace(agent.access, hosts=())) as policy, log.open("wb") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": subprocess.STDOUT}
            ended = area.work(policy, agent.argv, START_SECONDS, lambda _: None, 0, **streams)
        said = agent.access.masker(logs.tail(log, 8))
    failed = isinstance(ended.outcome, int) and ended.outcome != 0 and not ended.submission
    if failed and (ended.outcome in CANNOT_RUN or any(sign in said for sign in SIGNS)):
        raise BadInput(
            f"in the sandbox, {agent.name} exits with code {ended.outcome}. Add what it needs to "
            f"`mount`, and write a file beside the campaign's as ./name. Its output ends:\n{said}"
        )
