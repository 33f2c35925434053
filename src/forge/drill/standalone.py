"""CI on a use case's revisions with no drill under way, for its guards."""

from collections.abc import Iterator
from contextlib import contextmanager

from forge.drill.stacks.closing import SLOT
from forge.drill.stacks.handle import StackHandle
from forge.incident import preparation
from forge.incident.ci.gate import CiGate
from forge.incident.ladder.guarding import StandaloneCi
from forge.incident.ladder.learning import Case
from forge.incident.progress import Progress
from forge.stack.git.repository import Repository
from forge.stack.launcher import Launcher
from forge.stack.layout import renew
from forge.stack.runtimes.compose.project import Project
from forge.usecase.model import UseCase


@contextmanager
def standalone_ci(
    use_case: UseCase, progress: Progress, confined: bool = True, case: Case | None = None
) -> Iterator[StandaloneCi]:
    """CI starts what it needs, so no stack runs. One is claimed, for its folder and clean-up."""
    with StackHandle.claim(use_case, progress, f"{SLOT}guard") as stack:
        layout, composed = stack.layout, stack.hosting.runtime_of(use_case) == "compose"
        try:
            preparation.set_up(use_case, layout, progress)
            sandbox = preparation.choose_sandbox(use_case, confined, progress)
            if project := Project.of(use_case) if composed else None:
                project.resources.write(layout.docker)
            renew(layout.run)
            repository = Repository.create(layout.repository, layout.origin)
            if case:
                case.fetch(repository)
            launcher = Launcher.of(use_case, sandbox, project=project)
            ci = CiGate(
                use_case.spec, launcher, repository, layout.run / "ci", layout.run / "processes"
            )
            yield StandaloneCi(use_case, ci, layout, progress)
        finally:
            stack.down()
