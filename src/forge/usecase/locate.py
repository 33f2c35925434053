"""From a bundled name or a path to a use case's folder."""

from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path

from forge.errors import BadInput
from forge.usecase import keys

PACKAGE = Path(__file__).parents[1]
# A wheel holds the bundled use cases; in a checkout they lie beside src/.
BUNDLED = next(
    (folder for folder in (PACKAGE / "use-cases",) if folder.is_dir()),
    PACKAGE.parents[1] / "use-cases",
).resolve()


@dataclass(frozen=True)
class Location:
    folder: Path

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def bundled(self) -> bool:
        return self.folder.parent == BUNDLED

    @property
    def argument(self) -> str:
        """What to type to name this use case."""
        return self.name if self.bundled else str(self.folder)

    @cached_property
    def key(self) -> str:
        """Tells apart two use cases whose folders have the same name."""
        return self.name if self.bundled else keys.key_of(self.folder)


def bundled_names() -> list[str]:
    return sorted(path.parent.name for path in BUNDLED.glob("*/stack.toml"))


def locate(argument: str) -> Location:
    path = Path(argument).expanduser()
    if path.name == "stack.toml" and path.is_file():
        path = path.parent
    if (path / "stack.toml").is_file():
        return Location(path.resolve())
    if argument in bundled_names():
        return Location(BUNDLED / argument)
    if path.is_dir():
        raise BadInput(f"{path} holds no stack.toml, so it is not a use case.")
    nearest = get_close_matches(argument, bundled_names(), n=1)
    raise BadInput(
        f'There is no use case "{argument}". '
        + (f'Did you mean "{nearest[0]}"? ' if nearest else "")
        + f"Give a folder that holds a stack.toml, or one of: {', '.join(bundled_names())}."
    )
