"""Run a user's command with a deadline, and leave none of its processes behind."""

import os
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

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
    with tempfile.TemporaryFile() as output, (stdin or Path(os.devnull)).open("rb") as source:
        try:
            process = subprocess.Popen(
                command,
                shell=isinstance(command, str),
                cwd=folder,
                env=env,
                stdin=source,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            return CommandExit(NOT_FOUND, str(error))
        try:
            exit_code = process.wait(timeout_seconds)
        except subprocess.TimeoutExpired:
            exit_code = None
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        output.seek(max(0, output.seek(0, os.SEEK_END) - KEPT_BYTES))
        return CommandExit(exit_code, printable(output.read().decode(errors="replace")).strip())
