"""A use case's node_modules, installed once for each package.json."""

import hashlib
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from forge import home
from forge.errors import BadInput
from forge.stack.logs import last_lines
from forge.store import locked
from forge.usecase.model import UseCase


@dataclass(frozen=True)
class NodeModules:
    folder: Path
    manifests: tuple[Path, ...]

    @classmethod
    def of(cls, use_case: UseCase) -> "NodeModules | None":
        if not (manifests := tuple(use_case.source / it for it in use_case.npm_manifests)):
            return None
        digest = hashlib.sha256(b"".join(it.read_bytes() for it in manifests)).hexdigest()[:12]
        return cls(home.cache() / "envs" / digest / "node_modules", manifests)

    @property
    def built(self) -> bool:
        return (self.folder / ".built").exists()

    def build(self, say: Callable[[str], None]) -> None:
        if self.built:
            return
        with locked(project := self.folder.parent, wait_seconds=1800):
            if self.built:
                return
            say("Installing the use case's npm packages")
            shutil.rmtree(project, ignore_errors=True)
            project.mkdir()
            for manifest in self.manifests:
                shutil.copy(manifest, project)
            done = subprocess.run(
                # No package's own code runs outside the sandbox.
                ["npm", "install", "--ignore-scripts", "--no-audit", "--no-fund"],
                cwd=project,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
            if done.returncode:
                said = last_lines(done.stdout)
                raise BadInput(f"npm cannot install {self.manifests[0]}:\n{said}")
            self.folder.mkdir(exist_ok=True)
            (self.folder / ".built").touch()
