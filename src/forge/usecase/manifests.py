"""The files that say what one revision depends on."""

import hashlib
import io
import json
import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from forge.errors import BadInput

LEFT_BY_TOOLS = ("__pycache__", ".egg-info", ".git", "node_modules")


@dataclass
class Manifests:
    """Notes each file that is read, by its path from `root`. Only the source's may lie outside."""

    root: Path
    # For a revision other than the source's: the source's files, for what git does not have.
    source: Mapping[str, bytes] | None = None
    files: dict[str, bytes] = field(default_factory=dict)
    # Those that could make an installer run code or call another host. No responder changes them.
    fixed: set[str] = field(default_factory=set)

    def has(self, name: str) -> bool:
        return self._readable(path := self.root / name) and path.is_file()

    def text(self, name: str, fixed: bool = False) -> str:
        try:
            return io.TextIOWrapper(io.BytesIO(self.read(name, fixed)), "utf-8-sig").read()
        except UnicodeDecodeError:
            raise BadInput(f"{self.shown(name)} is not UTF-8. Save it as UTF-8.") from None

    def read(self, name: str, fixed: bool = False) -> bytes:
        if self.has(name := os.path.normpath(name)):
            self.files[name] = (self.root / name).read_bytes()
        elif self.source and name in self.source:
            self.files[name] = self.source[name]
        else:
            raise BadInput(f"There is no file {self.shown(name)}.")
        self.fixed |= {name} if fixed else set()
        return self.files[name]

    def read_all(self, name: str) -> None:
        """A package that lies among the files, as an archive or a folder."""
        path, name = self.root / name, os.path.normpath(name)
        found = [path, *sorted(path.rglob("*"))] if self._readable(path) else []
        names = [os.path.relpath(it, self.root) for it in found if it.is_file()]
        known = (it for it in self.source or () if PurePosixPath(it).is_relative_to(name))
        for it in names or known:
            if not any(part.endswith(LEFT_BY_TOOLS) for part in Path(it).parts):
                self.read(it, fixed=True)

    def toml(self, name: str) -> dict[str, Any]:
        try:
            return tomllib.loads(self.text(name))
        except tomllib.TOMLDecodeError as error:
            raise BadInput(f"{self.shown(name)} is not valid TOML: {error}.") from None

    def json(self, name: str) -> dict[str, Any]:
        try:
            return dict(json.loads(self.text(name)))
        except (ValueError, TypeError) as error:
            raise BadInput(f"{self.shown(name)} is no valid JSON object: {error}.") from None

    def shown(self, name: str) -> str:
        return str(self.root / name) if self.source is None else name

    def digest(self, *more: object) -> str:
        contents = sorted((name, hashlib.sha256(it).digest()) for name, it in self.files.items())
        return hashlib.sha256(repr((contents, more)).encode()).hexdigest()[:12]

    def _readable(self, path: Path) -> bool:
        return self.source is None or path.resolve().is_relative_to(self.root.resolve())


def beside(name: str, other: str) -> str:
    return os.path.normpath(PurePosixPath(name).parent / other)
