"""Any program as a renderer: a job as JSON on its standard input, a picture at `output`."""

import json
import shlex
import shutil
import tempfile
from collections.abc import Sequence

from forge.assets.renderers.base import BaseRenderer, RenderFailed, RenderJob
from forge.environment import inherited
from forge.errors import BadInput
from forge.model import mask
from forge.processes import process

QUOTED_BYTES = 600
PRINTED_MB = 256


class CommandRenderer(BaseRenderer):
    def __init__(self, command: str | Sequence[str]) -> None:
        try:
            self.words = shlex.split(command) if isinstance(command, str) else [*map(str, command)]
        except ValueError as error:
            raise BadInput(f"--renderer-cmd cannot be split into words: {error}.") from None
        if not self.words:
            raise BadInput("--renderer-cmd is empty.")
        if not shutil.which(self.words[0]):
            raise BadInput(
                f"--renderer-cmd: {mask(self.words[0])} is not an executable program. It runs "
                "without a shell; for a script, name its interpreter: 'python render.py'."
            )
        self._running = process.Running()

    def render(self, job: RenderJob) -> None:
        done = self._run(job)
        if done.timed_out:
            raise RenderFailed(f"The renderer timed out at {job.timeout_seconds:.3g} s.")
        if isinstance(done.outcome, str):
            raise RenderFailed(f"The renderer {done.outcome}.")
        # Masked before it is cut, or the cut could leave half of a key.
        said = mask(done.output.decode(errors="replace"))[-QUOTED_BYTES:].strip()
        if done.outcome:
            raise RenderFailed(f"The renderer exited with {done.outcome}. {said}".strip())
        if not job.output.exists():
            raise RenderFailed(f"The renderer wrote nothing to `output`. {said}".strip())

    def cancel(self) -> None:
        self._running.stop()

    def _run(self, job: RenderJob) -> process.Finished:
        order = {"prompt": job.prompt, "seed": job.seed, "output": str(job.output.absolute())}
        with tempfile.TemporaryFile() as given:
            given.write(json.dumps(order).encode() + b"\n")
            given.seek(0)
            try:
                return process.run(
                    self.words,
                    inherited(),
                    seconds=job.timeout_seconds,
                    kept_bytes=10 * QUOTED_BYTES,
                    printed_mb=PRINTED_MB,
                    stdin=given,
                    running=self._running,
                )
            except OSError as error:
                raise RenderFailed(f"Cannot start {self.words[0]}: {error.strerror}.") from None
