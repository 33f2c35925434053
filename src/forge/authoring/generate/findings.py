"""What generation has tried for a set, so that it can go on, and the faults that no alert saw."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from pydantic import BaseModel

from forge import home
from forge.errors import BadInput
from forge.store import read_json, require_version, write_json
from forge.usecase.messages import validated

VERSION = 1


class Unalerted(BaseModel, frozen=True):
    kind: str
    route: str
    fault: str
    where: tuple[str, ...]
    users_saw: str
    # Of the journeys that failed their own checks, or were late.
    share: float
    watched_seconds: float


class Findings(BaseModel):
    findings_version: int = VERSION
    use_case: str
    seed: int
    # Of the stack and its journey. With another, all is tried anew.
    stamp: str
    # Why each candidate is no scenario.
    discarded: dict[str, str] = {}
    unalerted: list[Unalerted] = []

    @classmethod
    def read(cls, path: Path) -> "Findings":
        if not isinstance(document := read_json(path), dict):
            raise BadInput(f"{path} holds no findings. Remove it.")
        require_version(document, "findings_version", VERSION, path)
        return validated(path, cls, document)

    def write(self, path: Path) -> None:
        write_json(path, self.model_dump())


def folder() -> Path:
    return home.state() / "generated"


def grouped(unalerted: Iterable[Unalerted]) -> dict[tuple[str, str], list[Unalerted]]:
    """By route and kind. Two sets may have found the same fault."""
    groups = defaultdict[tuple[str, str], list[Unalerted]](list)
    for it in {it.fault: it for it in unalerted}.values():
        groups[it.route, it.kind].append(it)
    return dict(sorted(groups.items()))
