"""The copy of a service that `init` looks through."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from forge.errors import BadInput
from forge.store import read_json

LARGEST_BYTES = 4 * 2**20
NOT_ITS_OWN = r"tests?|spec|docs?|examples?|vendor|node_modules"
CODE = rf"(?!.*\b({NOT_ITS_OWN})\b).*\.(py|[cm]?[jt]s|go|rb|pl|rs|java)"


@dataclass(frozen=True)
class Files:
    root: Path
    names: list[str]
    notes: list[str] = field(default_factory=list)

    def matching(self, pattern: str) -> list[str]:
        return sorted(name for name in self.names if re.fullmatch(pattern, name))

    def text(self, name: str) -> str:
        """Nothing, where it is missing, huge, or a link to a file that is not the service's."""
        path = self.root / name
        readable = path.is_file() and path.stat().st_size < LARGEST_BYTES
        readable = readable and path.resolve().is_relative_to(self.root)
        return path.read_text("utf-8-sig", errors="replace") if readable else ""

    @property
    def code(self) -> Iterator[str]:
        return map(self.text, self.matching(CODE))

    @cached_property
    def package(self) -> dict[str, Any]:
        path = self.root / "package.json"
        found = read_json(path, LARGEST_BYTES >> 20) if "package.json" in self.names else {}
        if not isinstance(found, dict):
            raise BadInput("The service's package.json must hold an object.")
        return found

    @property
    def scripts(self) -> dict[str, str]:
        found = self.package.get("scripts")
        pairs = found.items() if isinstance(found, dict) else ()
        return {name: it for name, it in pairs if isinstance(it, str)}

    def depends_on(self, pattern: str) -> bool:
        manifests = self.matching(
            r"requirements.*\.txt|pyproject\.toml|Pipfile|setup\.(py|cfg)|package\.json"
        )
        return any(
            re.search(rf"(?i)(?<![\w-])({pattern})(?![\w-])", self.text(it)) for it in manifests
        )
