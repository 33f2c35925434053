"""Any program as a renderer: a job as JSON on its standard input, a picture at `output`."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import IO

from forge.assets.renderers.base import BaseRenderer, RenderFailed, RenderJob
from forge.environment import inherited
from forge.errors import BadInput
from forge.model import mask

QUOTED_BYTES = 600
PRINTED_MB = 256
LOOK_SECONDS = 0.2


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
        self._running: set[subprocess.Popen[bytes]] = set()
        self._lock = threading.Lock()

    def render(self, job: RenderJob) -> None:
        order = {"prompt": job.prompt, "seed": job.seed, "output": str(job.output.absolute())}
        # Files, not pipes: a child that the program leaves behind would hold a pipe open.
        with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as said:
            given.write(json.dumps(order).encode() + b"\n")
            given.seek(0)
            process = self._start(given, said)
            try:
                with _tied_to_forge(process):
                    _wait(process, said, job.timeout_seconds)
            finally:
                _stop(process)
                with self._lock:
                    self._running.discard(process)
            if process.returncode:
                raise RenderFailed(
                    f"The renderer exited with {process.returncode}. {_tail(said)}".strip()
                )
            if not job.output.exists():
                raise RenderFailed(f"The renderer wrote nothing to `output`. {_tail(said)}".strip())

    def cancel(self) -> None:
        with self._lock:
            for process in self._running:
                _stop(process)

    def _start(self, given: IO[bytes], said: IO[bytes]) -> subprocess.Popen[bytes]:
        with self._lock:
            try:
                process = subprocess.Popen(
                    self.words,
                    stdin=given,
                    stdout=said,
                    stderr=said,
                    start_new_session=True,
                    env=inherited(),
                )
            except OSError as error:
                raise RenderFailed(f"Cannot start {self.words[0]}: {error.strerror}.") from None
            self._running.add(process)
            return process


def _wait(process: subprocess.Popen[bytes], said: IO[bytes], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while (left := deadline - time.monotonic()) > 0:
        with suppress(subprocess.TimeoutExpired):
            process.wait(min(left, LOOK_SECONDS))
        if os.fstat(said.fileno()).st_size > PRINTED_MB << 20:
            raise RenderFailed(f"The renderer printed more than {PRINTED_MB} MB, the limit.")
        if process.returncode is not None:
            return
    raise RenderFailed(f"The renderer timed out at {seconds:.3g} s.")


@contextmanager
def _tied_to_forge(process: subprocess.Popen[bytes]) -> Iterator[None]:
    """If Forge is killed outright, a shell sees its input close and ends the render."""
    script = f"read -r line || kill -s KILL -- -{process.pid}"
    with subprocess.Popen(
        ["/bin/sh", "-c", script], stdin=subprocess.PIPE, process_group=0, env={}
    ) as shell:
        try:
            yield
        finally:
            shell.kill()


def _stop(process: subprocess.Popen[bytes]) -> None:
    """End an unfinished render, and whatever it started."""
    if process.returncode is None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _tail(said: IO[bytes]) -> str:
    # Masked before it is cut, or the cut could leave half of a key.
    said.seek(max(0, said.seek(0, os.SEEK_END) - 10 * QUOTED_BYTES))
    return mask(said.read().decode(errors="replace"))[-QUOTED_BYTES:].strip()
