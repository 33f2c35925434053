"""A Python environment, built once for each set of requirements."""

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from forge import home
from forge.errors import BadInput
from forge.stack.install import uv
from forge.store import locked
from forge.usecase.manifests import Manifests
from forge.usecase.model import NOT_SOURCE, UseCase
from forge.usecase.python_needs import PythonNeeds

if TYPE_CHECKING:
    from packaging.requirements import Requirement

# Where a sandbox shows the workspace.
APP = "/srv/app"
NO_NEEDS = PythonNeeds(Manifests(Path()))


@dataclass(frozen=True)
class Environment:
    folder: Path
    needs: PythonNeeds
    # What CI needs, and a revision's manifest may lack.
    tools: tuple[str, ...] = ()

    @classmethod
    def of(cls, use_case: UseCase) -> "Environment":
        runs_pytest = any(
            it[0] == "{python}" and "pytest" in it for it in use_case.spec.ci.commands
        )
        return cls.needing(use_case.python_needs, ("pytest",) * runs_pytest)

    @classmethod
    def needing(cls, needs: PythonNeeds, tools: tuple[str, ...] = ()) -> "Environment":
        digest = needs.manifests.digest(
            sys.base_prefix, sys.version, needs.python, needs.version, tools
        )
        return cls(home.cache() / "envs" / digest, needs, tools)

    @property
    def python(self) -> Path:
        return self.folder / "bin" / "python"

    @property
    def installation(self) -> Path:
        """The Python that it was made from, which a sandbox must show."""
        return self.python.resolve().parents[1]

    @property
    def version(self) -> str:
        return next(self.folder.glob("lib/python*")).name.removeprefix("python")

    @property
    def constraints(self) -> list[str]:
        return [*self.needs.constraints, *(f"{name}=={it}" for name, it in self._pins().items())]

    @property
    def built(self) -> bool:
        return (self.folder / ".built").exists() and self.python.exists()

    def intact(self) -> bool:
        """Slower than `built`: whether all that was installed is still there."""
        return self.built and (self.folder / ".built").read_text() == self._installed()

    def build(self, say: Callable[[str], None], again: bool = False) -> None:
        """For the author's own revisions, whose packages may run their code to be built."""

        def install() -> None:
            say("Building the use case's Python environment")
            self._create(uv.find_python(self.needs, say))
            root, folder = self.needs.manifests.root.resolve(), self.needs.folder
            if not any(line.startswith("-e .") for line in self.needs.lines):
                return self._install(self.needs.lines, self.constraints, root / folder)
            # Building the service itself writes among its files.
            with tempfile.TemporaryDirectory() as scratch:
                copy = Path(scratch, "app").resolve()
                shutil.copytree(
                    root, copy, True, shutil.ignore_patterns(*NOT_SOURCE, "node_modules")
                )
                lines = [f"{root / folder}/{it}" if it[0] == "." else it for it in self.needs.lines]
                self._install(lines, self.constraints, copy / folder)
            return self._point_at_workspace(str(copy))

        self._once(install, again)

    def change(self, before: "Environment") -> None:
        """For a responder's: a copy of `before`, and wheels from the index. None of them runs."""
        self.require_from_index(before)

        def install() -> None:
            python = uv.find_python(self.needs)
            if python == before.python.resolve():
                unmarked = shutil.ignore_patterns(".built")
                shutil.copytree(before.folder, self.folder, True, unmarked, os.link)
            else:
                self._create(python)
            # What came from elsewhere than the index is there already, and stays.
            kept = [it.parent.name.split("-")[0] for it in self._site("*/direct_url.json")]
            indexes = [it for it in self.needs.lines if _is_option(it)]
            named = [str(it) for it in map(_plain, self.needs.lines) if it]
            pins = (it for it in self._pins().items() if it not in before.needs.pins.items())
            constraints = [*self.needs.constraints, *(f"{name}=={it}" for name, it in pins)]
            lines = [*indexes, *named, *kept, *self.tools]
            self._install(lines, constraints, self.folder, "--no-build", "--exact")

        self._once(install, again=False)

    def require_from_index(self, before: "Environment") -> None:
        known = {*before.needs.lines, *before.needs.constraints}
        for line in (*self.needs.lines, *self.needs.constraints):
            if line not in known and not _plain(line):
                raise BadInput(
                    f"`{line}` is not a package from the index, by its name and version."
                )
        for name, version in self.needs.pins.items():
            if not re.fullmatch(r"[\w.-]+==[\w.+!-]+", f"{name}=={version}"):
                raise BadInput(f"The lock file's {name} has no plain version.")

    def _once(self, install: Callable[[], None], again: bool) -> None:
        if self.built and not again:
            return
        with locked(self.folder, wait_seconds=uv.INSTALL_SECONDS):
            if again or not self.built:
                shutil.rmtree(self.folder, ignore_errors=True)
                install()
                if not all(any(self._site(f"{it}-*.dist-info")) for it in self.tools):
                    self._install(self.tools, (), self.folder, "--no-build")
                (self.folder / ".built").write_text(self._installed())

    def _create(self, python: Path) -> None:
        # A sandbox shows the folder at another path.
        options = "--relocatable", "--no-project", "--python", python
        if said := uv.run("venv", *options, self.folder, cwd=self.folder.parent):
            raise BadInput(f"uv cannot make an environment with {python}:\n{said}")

    def _install(
        self, lines: Sequence[str], constraints: Sequence[str], cwd: Path, *options: str
    ) -> None:
        if not (lines or options):
            return
        with tempfile.TemporaryDirectory() as scratch:
            files = Path(scratch, "requirements.txt"), Path(scratch, "constraints.txt")
            for file, listed in zip(files, (lines, constraints), strict=True):
                file.write_text("".join(f"{line}\n" for line in listed), encoding="utf-8")
            flags = [
                "--quiet",
                "--compile-bytecode",
                *options,
                *["--no-index"] * uv.pip_has_no_index(),
            ]
            given = "--python", self.python, "-r", files[0], "-c", files[1]
            said = uv.run("pip", "install", *flags, *given, cwd=cwd)
        if said:
            manifests = self.needs.manifests
            named = manifests.shown(next(iter(manifests.files))) if manifests.files else lines[0]
            raise BadInput(f"uv cannot install {named}:\n{said}")

    def _pins(self) -> dict[str, str]:
        """Where the manifest has moved on from its lock file, the manifest decides."""
        from packaging.utils import canonicalize_name

        asked = {
            canonicalize_name(it.name): it.specifier for it in map(_plain, self.needs.lines) if it
        }
        return {
            name: version
            for name, version in self.needs.pins.items()
            if (own := asked.get(canonicalize_name(name))) is None or own.contains(version, True)
        }

    def _point_at_workspace(self, root: str) -> None:
        """An editable install of the service names the folder that it was built in."""
        for file in (*self._site("*.pth"), *self._site("*editable*.py")):
            text = file.read_text()
            file.unlink()
            # With no sandbox, the workspace is wherever the service starts.
            places = (APP, "/proc/self/cwd") if file.suffix == ".pth" and root in text else (APP,)
            file.write_text("\n".join(text.replace(root, it) for it in places))

    def _site(self, pattern: str) -> Iterator[Path]:
        return self.folder.glob(f"lib/python*/site-packages/{pattern}")

    def _installed(self) -> str:
        return "\n".join(sorted(it.name for it in self._site("[!_]*")))


def _is_option(line: str) -> bool:
    return bool(re.match(r"-i|--(extra-)?index-url|--pre\b|--trusted-host|--no-index", line))


def _plain(line: str) -> "Requirement | None":
    """A package by its name, with no address."""
    from packaging.requirements import InvalidRequirement, Requirement

    try:
        asked = Requirement(re.sub(r"\s--hash[= ]\s*\w+:\w+", "", line))
    except InvalidRequirement:
        return None
    is_file = re.search(r"(?i)\.(whl|zip|t[gbx]z|tar(\.\w+)?)$", asked.name)
    return None if asked.url or is_file or "\n" in line else asked
