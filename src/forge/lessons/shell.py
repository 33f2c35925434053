"""Run a user's command with a deadline, and leave none of its processes behind."""

import os
import signal
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from forge.lessons.text import printable

KEPT_BYTES = 4000
NOT_FOUND, NOT_EXECUTABLE = 127, 126


@dataclass(frozen=True)
class CommandExit:
    exit_code: int | None  # None when it ran out of time
    output: str  # the end of both streams

    @property
    def ran(self) -> bool:
        return self.exit_code not in (None, NOT_FOUND, NOT_EXECUTABLE)

    @property
    def summary(self) -> str:
        if self.exit_code is None:
            return "ran out of time"
        return f"exited {self.exit_code}" if self.ran else f"could not start ({self.exit_code})"


def run(
    command: str | Sequence[str],
    folder: Path,
    env: Mapping[str, str],
    timeout_seconds: float,
    stdin: Path | None = None,
) -> CommandExit:
    """A string goes to the shell, and a list is run as it is."""
    try:
        with (stdin or Path(os.devnull)).open("rb") as source:
            process = subprocess.Popen(
                command,
                shell=isinstance(command, str),
                cwd=folder,
                env=env,
                stdin=source,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                bufsize=0,
                start_new_session=True,
            )
    except (OSError, ValueError) as error:
        return CommandExit(NOT_FOUND, str(error))
    output = bytearray()
    reader = threading.Thread(target=_keep_end, args=(process.stdout, output), daemon=True)
    reader.start()
    try:
        exit_code = process.wait(timeout_seconds)
    except subprocess.TimeoutExpired:
        exit_code = None
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    # A daemon that has left the group may hold the pipe open.
    reader.join(2)
    return CommandExit(exit_code, printable(output.decode(errors="replace")).strip())


def _keep_end(stream: BinaryIO, end: bytearray) -> None:
    """A command may print without end, so nothing else is kept, on disk or in memory."""
    with stream:
        while piece := stream.read(1 << 16):
            end[:] = (end + piece)[-KEPT_BYTES:]
