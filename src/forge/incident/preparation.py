"""What a use case needs before its stack can start, and which outlives `down`."""

from contextlib import suppress
from pathlib import Path

from forge.errors import BadInput, CannotJudge
from forge.incident.progress import Progress
from forge.stack import debian, history, programs, sandbox
from forge.stack.docker.sandbox import Docker
from forge.stack.environment import Environment
from forge.stack.hosting import Hosting
from forge.stack.layout import Layout
from forge.stack.monitor import check_rules
from forge.usecase.model import UseCase


def get_programs(progress: Progress) -> None:
    for program in programs.MONITOR:
        programs.install(program, progress.note)
    if debian.available():
        # Scripted drills run without it, and `doctor` says what its absence costs.
        with suppress(CannotJudge):
            programs.install(programs.BUBBLEWRAP, progress.note)


def set_up(use_case: UseCase, layout: Layout, progress: Progress) -> None:
    """Get whatever is missing. With nothing missing, it takes a few milliseconds."""
    get_programs(progress)
    if not history.origin_is_current(use_case, layout.origin):
        if complaints := check_rules(use_case):
            raise BadInput("\n".join(complaints))
        history.build_origin(use_case, layout.origin)
    Environment.of(use_case).build(progress.note)


def repair(use_case: UseCase, layout: Layout, progress: Progress) -> None:
    """`set_up`, and a slower look for damage that it would miss."""
    set_up(use_case, layout, progress)
    if not (environment := Environment.of(use_case)).intact():
        environment.build(progress.note, again=True)


def choose_sandbox(
    use_case: UseCase, wanted: bool, progress: Progress, *hidden: Path, kind: str | None = None
) -> sandbox.Sandbox:
    if not wanted:
        return sandbox.Unconfined()
    kind, hidden = (
        kind or Hosting().sandbox,
        (use_case.folder, use_case.source, use_case.repository, *hidden),
    )
    if kind == "docker":
        return Docker.prepared(Environment.of(use_case), sandbox.to_hide(*hidden), progress.note)
    if cause := sandbox.why_no_bubblewrap():
        if kind:
            raise BadInput(f"--sandbox {kind}: {cause}")
        progress.warn(f"The stack runs unconfined: {cause}")
        return sandbox.Unconfined()
    return sandbox.bubblewrap(*hidden)
