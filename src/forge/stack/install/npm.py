"""A node_modules, installed once for each package.json and lock file."""

import json
import re
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from forge import home
from forge.errors import BadInput, CannotJudge
from forge.stack.install.uv import INSTALL_SECONDS
from forge.stack.logs import last_lines
from forge.store import locked
from forge.usecase.manifests import beside
from forge.usecase.model import UseCase
from forge.usecase.npm_needs import LOCKS, NpmNeeds

# A range or a tag, perhaps of a package under another name.
FROM_REGISTRY = re.compile(
    r"(npm:(@[\w.-]+/)?[\w.-]+@?)?(?!\.)[\w.^~<>=|*+$ -]*(?<!\.tgz)(?<!\.gz)(?<!\.tar)"
)
UNREACHABLE = re.compile(r"\b(ENOTFOUND|ECONNREFUSED|ECONNRESET|ETIMEDOUT|EAI_AGAIN|E50\d)\b")


@dataclass(frozen=True)
class NodeModules:
    needs: NpmNeeds

    @classmethod
    def of(cls, use_case: UseCase) -> "NodeModules | None":
        return cls(use_case.npm_needs) if use_case.npm_needs else None

    @property
    def copy(self) -> Path:
        """Holds the manifests, as they lie in the workspace."""
        return home.cache() / "envs" / self.needs.manifests.digest()

    @property
    def folder(self) -> Path:
        return self.copy / beside(self.needs.name, "node_modules")

    @property
    def built(self) -> bool:
        return (self.folder / ".built").exists()

    @property
    def has_scripts(self) -> bool:
        """Whether a package must be built after it is unpacked, as one with native code must."""
        return any(it.get("hasInstallScript") for it in self._installed().values())

    def build(self, say: Callable[[str], None], finish: Callable[[], None] = lambda: None) -> None:
        def install() -> None:
            say("Installing the use case's npm packages")
            self._npm()

        self._once(install, finish)

    def change(self, before: "NodeModules", finish: Callable[[], None] = lambda: None) -> None:
        """For a responder's: a copy of `before`, with packages from the registry alone."""
        self.require_from_index(before)

        def install() -> None:
            shutil.copytree(before.folder, self.folder, True, shutil.ignore_patterns(".built"))
            known = {it.get("resolved") for it in before._installed().values()}
            for lock in filter(Path.exists, (self.folder.with_name(it) for it in LOCKS)):
                text = lock.read_text("utf-8-sig")
                lock.write_text(json.dumps(json.loads(text, object_hook=_without_addresses(known))))
            # A package from git would run its own build, whatever npm is told.
            self._npm("--git=false", "--allow-git=none", "--allow-remote=none")

        self._once(install, finish)

    def require_from_index(self, before: "NodeModules") -> None:
        for name, wanted in sorted(self.needs.asked - before.needs.asked):
            if not FROM_REGISTRY.fullmatch(wanted):
                raise BadInput(
                    f'"{name}": "{wanted}" is not a package from the registry, by its version.'
                )

    def _once(self, install: Callable[[], None], finish: Callable[[], None]) -> None:
        if self.built:
            return
        with locked(self.copy, wait_seconds=INSTALL_SECONDS):
            if self.built:
                return
            shutil.rmtree(self.copy, ignore_errors=True)
            for name, content in self.needs.manifests.files.items():
                if (file := self.copy / name).resolve().is_relative_to(self.copy.resolve()):
                    file.parent.mkdir(parents=True, exist_ok=True)
                    file.write_bytes(content)
            install()
            self.folder.mkdir(exist_ok=True)
            finish()
            (self.folder / ".built").touch()

    def _npm(self, *options: str) -> None:
        done = subprocess.run(
            # No package's own code runs outside the sandbox.
            [
                "npm",
                "install",
                "--ignore-scripts",
                "--include=dev",
                "--no-audit",
                "--no-fund",
                "--loglevel=error",
                *options,
            ],
            cwd=self.folder.parent,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        if done.returncode:
            said = last_lines(re.sub(r".*complete log of this run.*", "", done.stdout))
            failure = CannotJudge if UNREACHABLE.search(said) else BadInput
            raise failure(
                f"npm cannot install {self.needs.manifests.shown(self.needs.name)}:\n{said}"
            )

    def _installed(self) -> dict[str, dict[str, Any]]:
        listing = self.folder / ".package-lock.json"
        return dict(json.loads(listing.read_text())["packages"]) if listing.exists() else {}


def _without_addresses(known: set[Any]) -> Callable[[dict[str, Any]], dict[str, Any]]:
    """For each object of a lock file. npm asks the registry for what has no address."""

    def cleaned(entry: dict[str, Any]) -> dict[str, Any]:
        if entry.get("resolved") in known - {None}:
            return entry
        return {
            key: it
            for key, it in entry.items()
            if key == "integrity"
            or not isinstance(it, str)
            or key == "name"
            or FROM_REGISTRY.fullmatch(it)
            if key != "link"
        }

    return cleaned
