"""The user's Docker, reached through its own command."""

import json
import math
import os
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from forge.errors import BadInput, CannotJudge

# What decides which daemon is meant. A later command must find the same one to clean up.
REACH = (
    *("DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG", "DOCKER_CERT_PATH", "DOCKER_TLS_VERIFY"),
    *("DOCKER_API_VERSION", "HOME", "PATH", "XDG_RUNTIME_DIR"),
)
PATIENCE_SECONDS = 120


@dataclass(frozen=True)
class Engine:
    program: str
    env: Mapping[str, str]

    @classmethod
    def find(cls) -> "Engine":
        if not (program := shutil.which("docker")):
            raise BadInput("Docker is not installed: there is no `docker` on PATH.")
        engine = cls(program, {name: os.environ[name] for name in REACH if name in os.environ})
        if trouble := engine.trouble():
            raise BadInput(f"{trouble} Start it, or set DOCKER_HOST.")
        return engine

    def run(self, *arguments: str, **options: Any) -> subprocess.CompletedProcess[str]:
        usual = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "env": self.env}
        options = {**usual, "timeout": PATIENCE_SECONDS, **options}
        command = [self.program, *arguments]
        try:
            # In a session of its own, so that Ctrl-C cannot cut a clean-up short.
            return subprocess.run(
                command, stderr=subprocess.PIPE, text=True, start_new_session=True, **options
            )
        except (subprocess.TimeoutExpired, OSError) as error:
            return subprocess.CompletedProcess(command, 1, "", str(error))

    def must(self, *arguments: str, **options: Any) -> str:
        if (done := self.run(*arguments, **options)).returncode:
            raise CannotJudge(f"`docker {arguments[0]}` failed: {done.stderr.strip()}")
        return done.stdout or ""

    def image(self, name: str) -> dict[str, Any] | None:
        done = self.run("image", "inspect", "--", name)
        return None if done.returncode else json.loads(done.stdout)[0]

    def trouble(self) -> str | None:
        done = self.run("version", "--format", "{{.Server.Version}}", timeout=20)
        return f"Docker does not answer ({done.stderr.strip()})." if done.returncode else None


@dataclass(frozen=True)
class Container:
    """What a process stands for, where it is only the `docker` command attached to it."""

    engine: Engine
    name: str
    # Whether it was made with a memory limit.
    limited: bool = False

    @classmethod
    def read(cls, written: Mapping[str, Any]) -> "Container":
        return cls(Engine(**written["engine"]), written["name"])

    def first_pid(self) -> int:
        """Zero unless it runs, and on this machine."""
        done = self.engine.run("inspect", "--format", "{{.State.Pid}} {{.Id}}", self.name)
        with suppress(ValueError, OSError):
            pid, id = done.stdout.split()
            return int(pid) if id in Path(f"/proc/{pid}/cgroup").read_text() else 0
        return 0

    def ask_to_stop(self, seconds: float) -> None:
        self.engine.run("stop", "-t", str(math.ceil(seconds)), self.name)

    def remove(self) -> None:
        self.engine.run("rm", "--force", "--volumes", self.name)

    def limit_memory(self, megabytes: float) -> bool:
        if math.isinf(megabytes):
            return True
        limit = f"{math.ceil(megabytes)}m"
        flags = "--memory", limit, "--memory-swap", limit
        return not self.engine.run("update", *flags, self.name).returncode

    @contextmanager
    def paused(self) -> Iterator[None]:
        self.engine.run("pause", self.name)
        try:
            yield
        finally:
            self.engine.run("unpause", self.name)
