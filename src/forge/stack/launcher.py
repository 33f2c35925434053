"""How to start a command of a use case: with its placeholders filled, confined or not."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from forge.stack.addresses import Addresses
from forge.stack.environment import Environment
from forge.stack.processes import Launch
from forge.stack.sandbox import DATA, VENV, Cell, Mount, Sandbox, Unconfined
from forge.usecase.placeholders import fill


@dataclass(frozen=True)
class Launcher:
    sandbox: Sandbox
    environment: Environment
    addresses: Addresses

    def unconfined(self) -> "Launcher":
        """For code that the use case's author wrote, which no responder can change."""
        return replace(self, sandbox=Unconfined())

    def furnished(self, cell: Cell) -> Cell:
        """The cell, with the use case's Python in it."""
        path = [*cell.path, f"{self.sandbox.seen(self._venv)}/bin"]
        return replace(cell, mounts=[self._venv, *cell.mounts], path=path)

    @property
    def _venv(self) -> Mount:
        return Mount(self.environment.folder, VENV)

    def values(self, data: Mount, service: str | None = None) -> Mapping[str, str]:
        seen = self.sandbox.seen
        own = {"python": f"{seen(self._venv)}/bin/python", "data": seen(data)}
        return self.addresses.values(service) | own

    def launch(
        self, command: Sequence[str], cell: Cell, data: Path, service: str | None = None
    ) -> Launch:
        mount = Mount(data, DATA, writable=True)
        values = self.values(mount, service)
        env = {key: fill(text, values) for key, text in cell.env.items()}
        cell = self.furnished(replace(cell, mounts=[*cell.mounts, mount], env=env))
        return self.sandbox.launch(cell, [fill(word, values) for word in command])
