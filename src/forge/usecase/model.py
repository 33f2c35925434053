"""A use case and its scenarios, once loaded."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from forge.errors import BadInput
from forge.usecase.locate import Location
from forge.usecase.messages import require_known
from forge.usecase.rules import Rule
from forge.usecase.schema import Load, ScenarioFile, StackFile

NOT_SOURCE = (".git", ".forge", ".venv", "__pycache__", ".pytest_cache", ".mypy_cache", ".DS_Store")


@dataclass(frozen=True)
class Scenario:
    id: str
    folder: Path
    spec: ScenarioFile
    load: Load

    @property
    def reference_fix(self) -> Path:
        return self.folder / "solution" / "fix.patch"

    @property
    def solutions(self) -> list[Path]:
        found = (self.folder / "solution").glob("*.patch")
        return sorted(found, key=lambda path: (path != self.reference_fix, path))

    @property
    def cheats(self) -> list[Path]:
        return sorted((self.folder / "cheats").glob("*.patch"))

    @property
    def root_cause(self) -> Path:
        return self.folder / "root-cause.md"


@dataclass(frozen=True)
class UseCase:
    location: Location
    spec: StackFile
    rules: tuple[Rule, ...]
    scenarios: Mapping[str, Scenario]

    @property
    def name(self) -> str:
        return self.location.name

    @property
    def folder(self) -> Path:
        return self.location.folder

    @property
    def source(self) -> Path:
        return (self.folder / self.spec.workspace.source).resolve()

    @property
    def load(self) -> Load:
        """The stack's own load, with the journey's full path."""
        return self.spec.load.model_copy(
            update={"journey": str(self.folder / self.spec.load.journey)}
        )

    @property
    def protected(self) -> list[str]:
        workspace = self.spec.workspace
        return [*workspace.protected, *filter(None, [workspace.requirements])]

    @property
    def default_scenario(self) -> Scenario | None:
        if self.spec.default_scenario:
            return self.scenarios[self.spec.default_scenario]
        return next(iter(self.scenarios.values())) if len(self.scenarios) == 1 else None

    def scenario(self, asked: str | None) -> Scenario:
        if asked:
            require_known(self.name, "scenario", asked, self.scenarios)
            return self.scenarios[asked]
        if self.default_scenario:
            return self.default_scenario
        if not self.scenarios:
            raise BadInput(f"{self.folder} has no scenario. Add scenarios/<id>/scenario.toml.")
        raise BadInput(
            f"{self.folder / 'stack.toml'} has no default_scenario. Set it, or give --scenario "
            f"with one of: {', '.join(self.scenarios)}."
        )

    @cached_property
    def stack_hash(self) -> str:
        """Changes with anything that a running stack was built from."""
        sources = [service.source for service in self.spec.services.values() if service.source]
        named = ["stack.toml", *self.spec.monitor.rules, self.spec.workspace.source, *sources]
        return self._hash(self.folder / name for name in named)

    @cached_property
    def hash(self) -> str:
        """Changes with anything that bears on a verdict."""
        shared = (path for path in self.folder.glob("scenarios/*") if path.is_file())
        parts = [Path(self.load.journey), *sorted(shared)]
        for scenario in self.scenarios.values():
            parts += sorted(path for path in scenario.folder.iterdir() if path.name != "records")
        return self._hash(parts, self.stack_hash)

    def _hash(self, roots: Iterable[Path], seed: str = "") -> str:
        digest = hashlib.sha256(seed.encode())
        for path in (path for root in roots for path in _files(root)):
            digest.update(os.fsencode(os.path.relpath(path, self.folder)) + b"\0")
            digest.update(hashlib.sha256(path.read_bytes()).digest())
        return digest.hexdigest()[:16]


def _files(root: Path) -> Iterator[Path]:
    if root.is_file() and root.name not in NOT_SOURCE:
        yield root
    for folder, folders, names in os.walk(root):
        folders[:] = sorted(set(folders).difference(NOT_SOURCE))
        paths = (Path(folder, name) for name in sorted(set(names).difference(NOT_SOURCE)))
        yield from (path for path in paths if path.is_file())
