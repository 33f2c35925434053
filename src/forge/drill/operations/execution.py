"""`ops exec`: one command beside a service, within limits."""

import os
import tempfile
from collections.abc import Callable

from forge.agents.ops import OpsReply
from forge.agents.outbox import MAX_TEXT_BYTES
from forge.agents.shell import KILLED
from forge.drill.stacks.handle import StackHandle
from forge.stack.processes import Child, Launch

SECONDS = 60


def run_beside(
    stack: StackHandle, launch: Launch, input: bytes, called_off: Callable[[], bool] = bool
) -> OpsReply:
    """Nothing that it starts is left running."""
    folder, memory_mb = stack.layout.run, stack.use_case.spec.workspace.memory_mb
    with (
        tempfile.TemporaryFile(dir=folder) as given,
        tempfile.TemporaryFile(dir=folder) as out,
        tempfile.TemporaryFile(dir=folder) as err,
    ):
        given.write(input)
        given.seek(0)

        def check() -> str | None:
            if sum(os.fstat(it.fileno()).st_size for it in (out, err)) > MAX_TEXT_BYTES:
                return f"wrote over its limit of {MAX_TEXT_BYTES >> 20} MB"
            return "was called off" if called_off() else child.over_limits(memory_mb)

        child = Child(folder / "processes", launch, True, stdin=given, stdout=out, stderr=err)
        outcome = child.finish(SECONDS, check)
        cut = max(os.fstat(it.fileno()).st_size for it in (out, err)) > MAX_TEXT_BYTES
        said, complained = (
            os.fsdecode(os.pread(it.fileno(), MAX_TEXT_BYTES, 0)) for it in (out, err)
        )
    if isinstance(outcome, str) or cut:
        why = outcome if isinstance(outcome, str) else "wrote too much to be shown whole"
        return OpsReply(said, f"{complained}ops: The command {why}.\n", KILLED)
    return OpsReply(said, complained, outcome if outcome >= 0 else 128 - outcome)
