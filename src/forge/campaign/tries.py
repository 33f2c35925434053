"""How often each scenario has been passed in this home's campaigns, and how hard that makes it."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from forge import home
from forge.store import read_json, require_version, write_json
from forge.usecase.model import UseCase

VERSION = 1


class Tries(NamedTuple):
    passed: int = 0
    made: int = 0

    @classmethod
    def of(cls, passes: Iterable[bool]) -> "Tries":
        counted = Counter(passes)
        return cls(counted[True], counted.total())

    @classmethod
    def total(cls, each: Iterable["Tries"]) -> "Tries":
        return cls(*map(sum, zip(*each, strict=True)))

    @property
    def chance(self) -> float:
        """Of passing the next try, by Laplace's rule. So one try says little."""
        return (self.passed + 1) / (self.made + 2)

    @property
    def difficulty(self) -> str:
        return "easy" if self.chance >= 2 / 3 else "hard" if self.chance <= 1 / 3 else "medium"

    def __str__(self) -> str:
        return f"{self.passed} of {self.made}"


def note(use_case: UseCase, campaign: str, tries: dict[str, Tries]) -> None:
    """In place of what this campaign had noted before."""
    own = {id: {"stamp": _stamp(use_case, id), **it._asdict()} for id, it in tries.items()}
    write_json(_folder(use_case) / f"{campaign}.json", {"tries_version": VERSION, "scenarios": own})


def measured(use_case: UseCase) -> dict[str, Tries]:
    """Only on each scenario as it is now."""
    found = defaultdict[str, list[tuple[str, Tries]]](list)
    for file in _folder(use_case).glob("[!.]*.json"):
        require_version(noted := read_json(file), "tries_version", VERSION, file)
        for id, it in noted["scenarios"].items():
            found[id].append((it["stamp"], Tries(it["passed"], it["made"])))
    stamps = {id: _stamp(use_case, id) for id in found.keys() & use_case.scenarios.keys()}
    return {id: Tries.total(it for at, it in found[id] if at == now) for id, now in stamps.items()}


def _stamp(use_case: UseCase, scenario: str) -> str:
    return use_case.hash_with([use_case.scenarios[scenario]])


def _folder(use_case: UseCase) -> Path:
    return home.state() / "tries" / use_case.location.key
