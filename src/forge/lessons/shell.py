"""A check's or a guard's command, and what its ending says."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from forge.lessons.ledger.text import printable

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
    kept_bytes: int = 4000,
) -> CommandExit:
    """A string goes to the shell, and a list is run as it is."""
    from forge.processes import process  # Most ledgers have no command to run.

    argv = ["/bin/sh", "-c", command] if isinstance(command, str) else command
    try:
        with (stdin or Path(os.devnull)).open("rb") as source:
            done = process.run(
                argv, env, folder, seconds=timeout_seconds, kept_bytes=kept_bytes, stdin=source
            )
    except (OSError, ValueError) as error:
        return CommandExit(NOT_FOUND, str(error))
    exit_code = done.outcome if isinstance(done.outcome, int) else None
    return CommandExit(exit_code, printable(done.output.decode(errors="replace")).strip())
