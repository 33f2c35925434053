"""Any program as a renderer: a job as JSON on its standard input, a picture at `output`."""

import json
import shlex
import shutil
import tempfile
from collections.abc import Sequence

from forge.assets.pictures import VIDEOS
from forge.assets.renderers.base import BaseRenderer, RenderFailed, RenderJob
from forge.assets.shots import column_name
from forge.environment import inherited
from forge.errors import BadInput
from forge.model import mask
from forge.processes import process

QUOTED_BYTES = 600
PRINTED_MB = 256


class CommandRenderer(BaseRenderer):
    def __init__(self, command: str | Sequence[str], binds: Sequence[str] = ()) -> None:
        """It is sent every column. `binds` are those that it uses, so a change is an edit."""
        self.binds = [column_name(it) for it in binds]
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
        # FFmpeg chooses a format by the ending, so a program may have changed that.
        for video in map(job.output.with_suffix, VIDEOS):
            if video.is_file() and not job.output.exists():
                video.replace(job.output)
        if not job.output.exists():
            raise RenderFailed(f"The renderer wrote nothing to `output`. {said}".strip())

    def cancel(self) -> None:
        self._running.stop()

    def _run(self, job: RenderJob) -> process.Finished:
        order = {
            "prompt": job.prompt,
            "seed": job.seed,
            "output": job.output.absolute(),
            "shot_id": job.shot_id,
            "negative": job.negative,
            "references": job.references,
            # Past the watch on what a renderer reads, or a new `status` would be an edit.
            "columns": dict(
                dict.items(job.columns) if isinstance(job.columns, dict) else job.columns
            ),
        }
        with tempfile.TemporaryFile() as given:
            given.write(json.dumps(order, default=str).encode() + b"\n")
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
