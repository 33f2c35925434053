"""The user's own commands. They run in the use case's folder, with the user's rights."""

import json
import os
import shutil
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import psutil

from forge.environment import inherited
from forge.errors import BadInput, CannotJudge
from forge.masking import Masker
from forge.processes.family import GRACE_SECONDS, stop_group
from forge.processes.process import Process, ending, too_long
from forge.stack import logs
from forge.stack.processes import Child, Launch
from forge.stack.secrets import Secrets
from forge.usecase import placeholders
from forge.usecase.live.loading import LiveUseCase

QUESTION_SECONDS = 60
MAX_OUTPUT_BYTES, FLOOD_MB = 8 << 20, 64
POLL_SECONDS = 0.05
# Whoever creates the .pid file runs the command, and the exit code outlives a Forge that died.
AT_MOST_ONCE = (
    'set -C; echo $$ > "$0.pid" || exit; (exec "$@"); echo $? > "$0.part"; '
    'mv "$0.part" "$0.exit"; exit'
)


@dataclass(frozen=True)
class Done:
    """`outcome` is an exit code, why it was stopped, or None where nobody saw it end."""

    name: str
    outcome: int | str | None
    output: str

    @property
    def failure(self) -> str | None:
        if self.outcome in (0, None):
            return None
        assert self.outcome
        said = f" Its output ends:\n{logs.last_lines(self.output)}" if self.output.strip() else ""
        return f"The {self.name} command {ending(self.outcome)}.{said}"


@dataclass(frozen=True)
class Commands:
    """For one alert, whose labels reach a command only as variables in its environment."""

    use_case: LiveUseCase
    secrets: Secrets
    masker: Masker
    labels: Mapping[str, str]
    folder: Path
    registry: Path

    def ask(self, name: str) -> Done:
        """Run a command that changes nothing. Where it succeeds, the output is its stdout."""
        self.folder.mkdir(parents=True, exist_ok=True)
        out, err = (self.folder / f"{name}.{stream}" for stream in ("out", "err"))

        def flooding() -> str | None:
            over = out.stat().st_size + err.stat().st_size > FLOOD_MB << 20
            return f"wrote over {FLOOD_MB} MB, which is the limit" if over else None

        with out.open("wb") as stdout, err.open("wb") as stderr:
            launch = self._launch(name, {})
            try:
                child = Child(self.registry, launch, outlive=False, stdout=stdout, stderr=stderr)
            except OSError as error:
                return Done(name, f"could not start: {error.strerror}", "")
            outcome = child.finish(QUESTION_SECONDS, flooding)
        return Done(name, outcome, self._read(out) + (self._read(err) if outcome else ""))

    def began(self, name: str, attempt: int | str) -> bool:
        return self._marker(name, attempt).with_suffix(".pid").exists()

    def once(self, name: str, attempt: int | str, values: Mapping[str, str]) -> Done:
        """Run a command, or wait for the run that an earlier process began. Its daemons stay."""
        self.folder.mkdir(parents=True, exist_ok=True)
        marker, shell = self._marker(name, attempt), None
        if not self.began(name, attempt):
            launch = self._launch(name, values)
            argv = ["/bin/sh", "-c", AT_MOST_ONCE, str(marker), *launch.argv]
            with marker.with_suffix(".log").open("ab") as log:
                # With no tag: what a deploy starts is production, which Forge must never stop.
                shell = Process(
                    argv, launch.env, launch.cwd, outlive=True, tag="", stdout=log, stderr=log
                )
            while not self.began(name, attempt):
                if shell.exit_code is not None and not self.began(name, attempt):
                    raise CannotJudge(f"The {name} command was not run: cannot write {marker}.")
                time.sleep(POLL_SECONDS)
        outcome = _wait(marker, self.use_case.spec.live.command_timeout_seconds)
        if shell:
            shell.popen.wait()
        return Done(name, outcome, self._read(marker.with_suffix(".log")))

    def _marker(self, name: str, attempt: int | str) -> Path:
        return self.folder / f"{name.replace('.', '-')}-{attempt}"

    def _launch(self, name: str, values: Mapping[str, str]) -> Launch:
        live = self.use_case.spec.live
        values = {**self.secrets.placeholders, "service": live.service_of(self.labels), **values}
        env = {key: text for key, text in inherited().items() if key not in live.credentials}
        env["FORGE_ALERT"] = self.labels.get("alertname", "").replace("\0", "")
        env["FORGE_LABELS"] = json.dumps(self.labels)
        argv = [placeholders.fill(word, values) for word in live.commands[name]]
        return Launch(argv, env, self.use_case.location.folder)

    def _read(self, path: Path) -> str:
        """The end of an output, without secrets: a responder and a run's folder will get it."""
        with path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - MAX_OUTPUT_BYTES))
            text = file.read(MAX_OUTPUT_BYTES).decode(errors="replace")
        return (self.masker | Masker.guessed(os.environ))(text)


def require_programs(use_case: LiveUseCase) -> None:
    """Now, and not in the middle of an incident, when a rollback is needed."""
    for name, (program, *_) in use_case.spec.live.commands.items():
        path = str(use_case.location.folder / program) if "/" in program else program
        if not placeholders.used([program]) and not shutil.which(path):
            cause = "is not executable" if Path(path).is_file() else "was not found"
            raise BadInput(f"{use_case.file}: live.{name}: the program {program} {cause}.")


def _wait(marker: Path, seconds: float) -> int | str | None:
    claim, code = marker.with_suffix(".pid"), marker.with_suffix(".exit")
    began = claim.stat().st_mtime
    while not code.exists():
        if not (written := claim.read_text().strip()):
            if time.time() > began + GRACE_SECONDS:
                break
        elif not _runs(int(written), marker):
            break
        elif time.time() > began + seconds:
            stop_group(int(written), GRACE_SECONDS)
            return too_long(seconds)
        time.sleep(POLL_SECONDS)
    return int(code.read_text() or 1) if code.exists() else None


def _runs(pid: int, marker: Path) -> bool:
    """After a reboot, that pid may be a stranger's."""
    try:
        return str(marker) in psutil.Process(pid).cmdline()
    except psutil.Error:
        return False
