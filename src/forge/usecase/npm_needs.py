"""What a revision needs from npm."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from forge.errors import BadInput
from forge.usecase.manifests import Manifests, beside

LOCKS = ("npm-shrinkwrap.json", "package-lock.json")
TABLES = (
    "dependencies",
    "devDependencies",
    "optionalDependencies",
    "peerDependencies",
    "overrides",
)
LOCAL = ("file:", "link:", "./", "../")


@dataclass(frozen=True)
class NpmNeeds:
    manifests: Manifests
    name: str
    # Each package that is asked for, with its range of versions or its address.
    asked: frozenset[tuple[str, str]]

    @classmethod
    def read(cls, manifests: Manifests, name: str) -> "NpmNeeds":
        document, folder = manifests.json(name), manifests.root / beside(name, ".")
        asked = set(_asked({key: document.get(key) for key in TABLES}))
        members = document.get("workspaces") or []
        members = members.get("packages", []) if isinstance(members, dict) else members
        if not isinstance(members, list) or not all(map(_is_inside, members)):
            raise BadInput(f"{manifests.shown(name)}: workspaces must list folders beside it.")
        for path in sorted(it for glob in members for it in folder.glob(f"{glob}/package.json")):
            member = manifests.json(os.path.relpath(path, manifests.root))
            asked.update(_asked({key: member.get(key) for key in TABLES}))
        for _, wanted in (it for it in asked if it[1].startswith(LOCAL)):
            place = beside(name, wanted.partition(":")[2] or wanted)
            for own in filter(manifests.has, (place, f"{place}/package.json")):
                manifests.read(own, fixed=True)
        for own in filter(manifests.has, (beside(name, it) for it in LOCKS)):
            manifests.json(own)
        # npm follows Yarn's lock file where it has none of its own.
        for own in filter(manifests.has, (beside(name, it) for it in (".npmrc", "yarn.lock"))):
            manifests.read(own, fixed=True)
        return cls(manifests, name, frozenset(asked))


def _is_inside(folder: object) -> bool:
    return isinstance(folder, str) and not (folder.startswith("/") or ".." in folder)


def _asked(table: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for name, wanted in table.items():
        if isinstance(wanted, dict):
            yield from _asked(wanted)
        elif wanted is not None:
            yield name, str(wanted)
