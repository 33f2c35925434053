"""A clock that can be put ahead, for the workspace's services that run on Python or Node."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from forge.stack.hooks import placing
from forge.stack.sandbox.policy import Mount


@dataclass(frozen=True)
class MovableClock:
    folder: Path

    @classmethod
    def at(cls, folder: Path) -> "MovableClock":
        folder.mkdir(parents=True, exist_ok=True)
        placing.place("clock", folder)
        (folder / "seconds").touch()
        (made := cls(folder)).put_ahead(0)
        return made

    @property
    def mount(self) -> Mount:
        return Mount(self.folder, "/run/clock")

    def put_ahead(self, seconds: int) -> None:
        """In place, since the services hold the file open."""
        with (self.folder / "seconds").open("r+") as file:
            file.write(f"{seconds:12}")

    def env(self, seen_as: str, inherited: Mapping[str, str]) -> dict[str, str]:
        node = f'--require "{seen_as}/forge_hook.cjs" {inherited.get("NODE_OPTIONS", "")}'
        return placing.python_path(seen_as, inherited) | {"NODE_OPTIONS": node}
