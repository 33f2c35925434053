"""What a revision needs of Python: from requirements files, pyproject.toml or a Pipfile."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

from forge.errors import BadInput
from forge.usecase import poetry
from forge.usecase.manifests import Manifests, beside

LOCKS = {"pyproject.toml": ("uv.lock", "poetry.lock", "pdm.lock"), "Pipfile": ("Pipfile.lock",)}
PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
# Of the groups and extras, those that tests are likely to need.
FOR_TESTS = re.compile(r"dev|tests?|testing")
INCLUDE = re.compile(r"(?:-(r|c)|--(r|c)(?:equirement|onstraint)[= ])\s*(?!\w+://)(.+)")
LOCAL = re.compile(
    r"(?:-e|--editable)?[= ]*(?:[\w.-]+\s*@\s*)?(?:file:(?://)?)?([./][^\s\[;#]*)(\[.*\])?.*"
)
VERSION = re.compile(r"(?m)^\s*(?:c?python-?)?(\d\.\d+(?:\.\d+)?)\s*$")


@dataclass
class PythonNeeds:
    manifests: Manifests
    # Where relative paths start.
    folder: str = "."
    lines: list[str] = field(default_factory=list)
    constraints: list[str] = field(default_factory=list)
    # From lock files: name and version.
    pins: dict[str, str] = field(default_factory=dict)
    python: list[str] = field(default_factory=list)
    # As in .python-version.
    version: str | None = None
    # From stack.toml.
    usual: str | None = None

    @classmethod
    def read(
        cls, manifests: Manifests, names: Sequence[str], usual: str | None = None
    ) -> "PythonNeeds":
        needs = cls(manifests, beside(names[0], ".") if names else ".", usual=usual, version=usual)
        try:
            for name in names:
                needs._add(name)
            needs._choose_python()
        except (AttributeError, TypeError, KeyError) as error:
            shown = ", ".join(map(manifests.shown, manifests.files))
            raise BadInput(
                f"{shown}: a key is missing or has the wrong kind of value ({error})."
            ) from None
        return needs

    def _add(self, name: str) -> None:
        match kind := PurePosixPath(name).name:
            case "pyproject.toml":
                self._add_project(name)
            case "Pipfile":
                self._add_pipfile(name)
            case "setup.py" | "setup.cfg":
                self._add_line(f"./{os.path.relpath(beside(name, '.'), self.folder)}")
            case _:
                self._add_requirements(name, False, ())
        for lock in filter(self.manifests.has, (beside(name, it) for it in LOCKS.get(kind, ()))):
            self._add_lock(lock)

    def _add_requirements(self, name: str, constrains: bool, within: Sequence[str]) -> None:
        if name in within:
            raise BadInput(f"{self.manifests.shown(name)} includes itself.")
        text = re.sub(r"(?m)(^|\s)#.*", "", self.manifests.text(name))
        for line in filter(None, map(str.strip, re.sub(r"\\\s*\n", " ", text).splitlines())):
            if found := INCLUDE.fullmatch(line):
                as_constraints = constrains or "c" in (found[1], found[2])
                self._add_requirements(
                    beside(name, found[3].strip("'\"")), as_constraints, [*within, name]
                )
            elif constrains:
                self.constraints.append(line)
            else:
                self._add_line(line)

    def _add_line(self, line: str) -> None:
        if not (local := LOCAL.fullmatch(line)):
            return self.lines.append(line)
        path, files = os.path.normpath(PurePosixPath(self.folder, local[1])), self.manifests
        if path not in (".", self.folder):
            files.read_all(path)
            return self.lines.append(f"{local[1]}{local[2] or ''}")
        # The service itself, which must run from each revision's own files.
        for name in filter(files.has, (f"{path}/{it}" for it in PROJECT_FILES)):
            if name.endswith(".toml"):
                self.lines += files.toml(name).get("project", {}).get("dependencies", [])
            else:
                files.read(name, fixed=True)
        return self.lines.append(f"-e {local[1]}{local[2] or ''}")

    def _add_project(self, name: str) -> None:
        document = self.manifests.toml(name)
        project, tools = document.get("project", {}), document.get("tool", {})
        by_poetry, by_uv = tools.get("poetry", {}), tools.get("uv", {})
        groups = document.get("dependency-groups", {})
        listed = [*project.get("dependencies", []), *by_uv.get("dev-dependencies", [])]
        for table in (project.get("optional-dependencies", {}), groups):
            listed += (it for key in table if FOR_TESTS.fullmatch(key) for it in _group(table, key))
        for line in listed:
            named = re.match(r"[\w.-]*", line)[0]  # type: ignore[index]
            source = by_uv.get("sources", {}).get(named)
            elsewhere = isinstance(source, dict) and {"git", "path", "url"} & set(source)
            # An extra may name the project itself, to take in another.
            if named != project.get("name"):
                self._add_line(poetry.line(named, source) if elsewhere else line)
        tables = [by_poetry.get("dependencies", {}), by_poetry.get("dev-dependencies", {})]
        own_groups = by_poetry.get("group", {}).items()
        tables += (it.get("dependencies", {}) for key, it in own_groups if FOR_TESTS.fullmatch(key))
        for line in (it for table in tables for it in poetry.lines(table)):
            self._add_line(line)
        self._add_indexes([*by_poetry.get("source", []), *by_uv.get("index", [])])
        computed = "dependencies" in project.get("dynamic", ()) and not by_poetry
        packaged = project.get("scripts") or by_poetry.get("scripts") or self._has_src(name)
        if computed or (packaged and "build-system" in document):
            self.lines.append(f"-e ./{os.path.relpath(beside(name, '.'), self.folder)}")

    def _has_src(self, name: str) -> bool:
        return any((self.manifests.root / beside(name, "src")).glob("*/__init__.py"))

    def _add_pipfile(self, name: str) -> None:
        document = self.manifests.toml(name)
        for line in poetry.lines(document.get("dev-packages", {}) | document.get("packages", {})):
            self._add_line(line)
        self._add_indexes(document.get("source", []))
        requires = document.get("requires", {})
        written = VERSION.search(
            requires.get("python_full_version") or requires.get("python_version", "")
        )
        self.version = written[1] if written else self.version

    def _add_indexes(self, sources: Sequence[Mapping[str, Any]]) -> None:
        """All but the public one, for which this machine may have a mirror."""
        others = (it for it in sources if it.get("name", "").lower() != "pypi" and it.get("url"))
        self.lines += (f"--extra-index-url {it['url']}" for it in others)

    def _add_lock(self, name: str) -> None:
        versions: dict[str, set[str]] = defaultdict(set)
        if name.endswith("Pipfile.lock"):
            document = self.manifests.json(name)
            for package, it in (document.get("develop", {}) | document.get("default", {})).items():
                versions[package].add(it.get("version", "").lstrip("="))
        else:
            for it in self.manifests.toml(name).get("package", []):
                source = it.get("source", {})
                if not source or "registry" in source or source.get("type") == "legacy":
                    versions[it["name"]].add(it["version"])
        # A package with several versions has one for each kind of machine.
        self.pins |= {key: min(own) for key, own in versions.items() if len(own) == 1 and min(own)}

    def _choose_python(self) -> None:
        files = self.manifests
        places = [
            f"{it}/{name}"
            for name in (".python-version", "runtime.txt")
            for it in (self.folder, ".")
        ]
        named = (VERSION.search(files.text(it)) for it in filter(files.has, places))
        self.version = next((it[1] for it in named if it), self.version)
        if files.has(project := f"{self.folder}/pyproject.toml"):
            # Where it is no manifest, nothing else of it counts.
            document = Manifests(files.root, files.source).toml(project)
            by_poetry = document.get("tool", {}).get("poetry", {}).get("dependencies", {})
            given = (
                document.get("project", {}).get("requires-python"),
                poetry.specifier(by_poetry.get("python", "")),
            )
            self.python += filter(None, given)


def _group(groups: Mapping[str, Any], name: str, within: Sequence[str] = ()) -> Iterator[str]:
    for it in groups[name] if name not in within else ():
        yield from (
            [it] if isinstance(it, str) else _group(groups, it["include-group"], [*within, name])
        )
