"""The copy of a service that `init` looks through."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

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
        """Nothing, where it is missing or huge."""
        path = self.root / name
        readable = path.is_file() and path.stat().st_size < LARGEST_BYTES
        return path.read_text("utf-8-sig", errors="replace") if readable else ""

    @property
    def code(self) -> str:
        return "\n".join(map(self.text, self.matching(CODE)))

    @property
    def package(self) -> dict[str, Any]:
        return dict(read_json(self.root / "package.json")) if "package.json" in self.names else {}

    @property
    def scripts(self) -> dict[str, str]:
        return dict(self.package.get("scripts") or {})

    def depends_on(self, pattern: str) -> bool:
        manifests = self.matching(
            r"requirements.*\.txt|pyproject\.toml|Pipfile|setup\.(py|cfg)|package\.json"
        )
        return any(
            re.search(rf"(?i)(?<![\w-])({pattern})(?![\w-])", self.text(it)) for it in manifests
        )
