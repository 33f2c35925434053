"""A use case's own Python environment, built once for each set of requirements."""

import hashlib
import os
import subprocess
import sys
import venv
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from forge import home
from forge.errors import BadInput
from forge.stack.logs import last_lines
from forge.store import locked, read_text
from forge.usecase.model import UseCase


@dataclass(frozen=True)
class Environment:
    folder: Path
    requirements: Path | None

    @classmethod
    def of(cls, use_case: UseCase) -> "Environment":
        name = use_case.spec.workspace.requirements
        requirements = use_case.source / name if name else None
        identity = (
            f"{sys.base_prefix} {sys.version} {read_text(requirements) if requirements else ''}"
        )
        digest = hashlib.sha256(identity.encode()).hexdigest()[:12]
        return cls(home.cache() / "envs" / digest, requirements)

    @property
    def python(self) -> Path:
        return self.folder / "bin" / "python"

    @property
    def built(self) -> bool:
        return (self.folder / ".built").exists() and self.python.exists()

    def intact(self) -> bool:
        """Slower than `built`: asks pip whether anything required has gone missing."""
        if not self.built or not self.requirements:
            return self.built
        return self._pip("--dry-run", "--no-index").returncode == 0

    def build(self, say: Callable[[str], None], again: bool = False) -> None:
        if self.built and not again:
            return
        with locked(self.folder, wait_seconds=1800):
            if self.built and not again:
                return
            say("Building the use case's Python environment")
            # Forge's own pip fills it, because Debian's Python comes without ensurepip.
            venv.create(self.folder, clear=True, symlinks=True)
            if self.requirements and (done := self._pip()).returncode:
                raise BadInput(
                    f"pip cannot install {self.requirements}:\n{last_lines(done.stdout)}"
                )
            self._make_movable()
            (self.folder / ".built").touch()

    def _make_movable(self) -> None:
        """Its scripts find Python on PATH, since a sandbox shows the folder at another path."""
        python = bytes(self.python)
        for script in (self.folder / "bin").iterdir():
            if script.is_file() and not script.is_symlink():
                text = script.read_bytes()
                if text.startswith(b"#!"):
                    text = text.replace(b"#!" + python, b"#!/usr/bin/env python", 1)
                    script.write_bytes(text.replace(python, b"python", 1))

    def _pip(self, *options: str) -> subprocess.CompletedProcess[str]:
        assert self.requirements
        pip = [sys.executable, "-m", "pip", "--python", str(self.python), "install", "--quiet"]
        return subprocess.run(
            [*pip, *options, "--requirement", str(self.requirements)],
            cwd=self.requirements.parent,
            env={key: value for key, value in os.environ.items() if key != "PYTHONPATH"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
