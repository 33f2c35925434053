"""What a responder may change in a manifest or lock: names and versions, and nothing else.

It is one comparison of the files' values, for every format, made before any tool sees them.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from forge.errors import BadInput
from forge.stack.install.projects import Pin
from forge.stack.install.tools import without_credentials
from forge.usecase.packages import npm as npm_needs
from forge.usecase.packages import python as python_needs
from forge.usecase.packages.manifests import Manifests, leaves
from forge.usecase.packages.python import PythonNeeds

if TYPE_CHECKING:
    from packaging.requirements import Requirement

MANIFESTS = ("pyproject.toml", "Pipfile", "package.json")
# Matched against the keys that lead to a value, joined by dots.
LISTS = re.compile(
    r"((project|dependency-groups|tool\.(uv|pdm|poetry(\.group\.[^.]+)?))\.)?"
    r"((?<=groups\.)|[\w-]*[dD]ependencies|(dev-)?packages|overrides|resolutions)"
)
SETTINGS = re.compile(
    r"(build-system|project\.(name|dynamic)|source|pipenv|workspaces|packageManager|devEngines"
    r"|pnpm|tool\.(uv|pdm|hatch|setuptools|poetry\.(source|build|requires-plugins)))\b"
)
PLACE_KEYS = {"git", "hg", "svn", "bzr", "path", "file", "url", "index", "source", "resolved"}
PLACE_KEYS |= {"rev", "ref", "tag", "branch", "subdirectory", "directory", "editable", "virtual"}
PLACE_KEYS |= {"registry", "reference", "resolved_reference", "revision"}
# A name, a range, a tag or a marker, perhaps of an npm package under another name.
PLAIN = re.compile(r"(npm:(@[\w.-]+/)?[\w.-]+@?)?(?![.-])[\w.^~<>=!|*+$,;'\"()\[\] -]*")
ARCHIVE = re.compile(r"(?i)\.(whl|zip|t[gbx]z|tar)\b")
HASH = re.compile(r"\s--hash[= ]\s*(\w+:\w+)")


def _is_plain(value: str) -> bool:
    return bool(PLAIN.fullmatch(value)) and not ARCHIVE.search(value)


def require_only_versions(before: Manifests, after: Manifests, known: Iterable[str] = ()) -> None:
    """`known` are addresses that packages have come from, beside those in the lock."""
    for name in sorted({*before.files, *after.files}):
        if before.files.get(name) == after.files.get(name):
            continue
        if name in before.fixed or name in after.fixed:
            raise BadInput(f"{name} may not be changed: it decides what is installed.")
        if PurePosixPath(name).name in MANIFESTS:
            _require_same(name, *(list(_settings(it, name)) for it in (before, after)))
        elif PurePosixPath(name).name in (*python_needs.LOCKS, *npm_needs.LOCKS):
            old = {*_places(before, name), *map(origin, known)}
            _require_same(name, [], [it for it in _places(after, name) if it not in old])


def require_same_method(before: PythonNeeds, after: PythonNeeds) -> None:
    if before.projects != after.projects:
        raise BadInput("A lock file may not be added or removed, nor the tool changed.")
    old, new = (
        [f"`{it}`" for it in (*own.lines, *own.constraints) if not plain(it)]
        for own in (before, after)
    )
    _require_same("The requirements", old, new)


def require_same_places(before: Sequence[Pin], after: Sequence[Pin]) -> None:
    """No package moves to another index, and no version gets other files."""
    places: dict[str, set[str]] = {}
    hashes: dict[tuple[str, str], set[str]] = {}
    for it in before:
        places.setdefault(name_of(it.name), set()).add(it.index or "direct" * bool(it.place))
        hashes.setdefault((name_of(it.name), it.version), set()).update(it.hashes)
    for it in after:
        old = places.get(name_of(it.name), {""}) - {""}
        same = hashes.get((name_of(it.name), it.version))
        if it.index and old and it.index not in old:
            raise BadInput(f"{it.name} would come from {it.index}, which it is not locked to.")
        if same and same.isdisjoint(it.hashes):
            raise BadInput(f"{it.name} {it.version} does not have the hash that it is locked to.")


def _require_same(name: str, before: list[str], after: list[str]) -> None:
    """The order counts, since it says which index is asked first."""
    if before != after:
        new, gone = {*after} - {*before}, {*before} - {*after}
        what = min(new or gone or after) + (", which is gone or moved," if not new else "")
        raise BadInput(
            f"{name}: {without_credentials(what)[:300]} is not a package from the index, by its "
            "name and version. Nothing else about how packages are installed may change."
        )


def origin(address: str) -> str:
    """For a file of an index, what all that index's files have in common."""
    address = without_credentials(address)
    by_npm = re.fullmatch(r"(\w+://.*?)/(@[^/]+/)?[^/]+/-/(@[\w.-]+/)?[\w.+-]+", address)
    by_python = re.match(r"(\w+://[^/]+)/.*\.(whl|tar\.gz|tar\.bz2|zip|egg)$", address)
    return found[1] if (found := by_npm or by_python) else address


def _settings(manifests: Manifests, name: str) -> Iterator[str]:
    for keys, value in leaves(manifests.document(name)) if name in manifests.files else ():
        if listed := LISTS.match(path := ".".join(keys)):
            # Right under the list, a key is a package's name, and there is a package called `path`.
            within = not name.endswith(".json") and path[listed.end() :].count(".") > 1
            if _is_plain(str(value)) and not (within and keys[-1] in PLACE_KEYS):
                continue
        if listed or SETTINGS.match(path):
            yield f"`{path} = {value}`"


def _places(manifests: Manifests, name: str) -> Iterator[str]:
    for keys, value in leaves(manifests.document(name)) if name in manifests.files else ():
        table, key = ("", *keys)[-2:]
        if not isinstance(value, str) or "funding" in keys or table == "bin":
            continue
        if key in ("version", "file") or table == "requires" or table.endswith("ependencies"):
            yield from [value] * bool(re.match(r"(?!npm:)[\w+]+:|[\w.-]*/", value))
        elif key in PLACE_KEYS:
            yield origin(value)


def name_of(line: str) -> str:
    return re.sub(r"[_.-]+", "-", re.split(r"[^\w.-]", line.strip())[0]).lower()


def plain(line: str) -> "Requirement | None":
    """A package by its name, with no address."""
    from packaging.requirements import InvalidRequirement, Requirement

    line = HASH.sub("", line)
    try:
        return Requirement(line) if _is_plain(line) else None
    except (InvalidRequirement, RecursionError):
        return None
