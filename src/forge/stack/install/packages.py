"""The programs of [workspace.packages]: the machine's own, or else Debian's, unpacked."""

import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from forge import home
from forge.errors import BadInput, CannotJudge
from forge.stack.databases.table import KINDS
from forge.stack.install import debian
from forge.store import locked
from forge.usecase.model import UseCase

# Where Debian puts programs. Most of these are not on an ordinary user's PATH.
BINS = ("usr/bin", "usr/sbin", "usr/lib/postgresql/*/bin")
LIBRARIES = ("usr/lib/*-linux-gnu*", "lib/*-linux-gnu*")
# Debian's Node reads parts of itself from /usr/share/nodejs, so it runs only where it is installed.
MUST_BE_INSTALLED = ("nodejs", "npm")


@dataclass(frozen=True)
class Package:
    program: str
    name: str

    @property
    def folder(self) -> Path:
        return home.cache() / "packages" / self.name

    @property
    def unpackable(self) -> bool:
        return debian.available() and self.name not in MUST_BE_INSTALLED

    def find(self) -> Path | None:
        roots = Path("/"), self.folder
        bins = (it for root in roots for place in BINS for it in sorted(root.glob(place))[::-1])
        path = os.pathsep.join([os.environ.get("PATH", os.defpath), *map(str, bins)])
        return Path(found) if (found := shutil.which(self.program, path=path)) else None

    def install(self, say: Callable[[str], None]) -> None:
        with locked(self.folder, wait_seconds=900):
            if self.find():
                return
            say(f"Getting {self.program} from Debian's package")
            aside = self.folder.with_name(f"{self.name}.partial")
            shutil.rmtree(aside, ignore_errors=True)
            aside.mkdir()
            try:
                debian.unpack_with_dependencies(self.name, aside)
                shutil.rmtree(self.folder, ignore_errors=True)
                aside.rename(self.folder)
            except CannotJudge as error:
                raise CannotJudge(f"Cannot get {self.program}; put it on PATH.\n{error}") from None
            finally:
                shutil.rmtree(aside, ignore_errors=True)
        if not self.find():
            raise BadInput(f"workspace.packages: {self.name} has no program {self.program}.")


@dataclass(frozen=True)
class Installation:
    """Where a program lies. Outside /usr, a sandbox must be shown its `root`."""

    name: str
    root: Path
    bin: Path
    libraries: tuple[Path, ...] = ()
    unpacked: bool = False

    @classmethod
    def of(cls, package: Package, program: Path) -> "Installation":
        if program.is_relative_to(root := package.folder):
            libraries = tuple(it for place in LIBRARIES for it in root.glob(place))
            return cls(package.name, root, program.parent, libraries, unpacked=True)
        # Its companions lie beside the program itself, and not always beside a link to it.
        real = program.resolve()
        folder = (real if real.name == program.name else program).parent
        prefix = folder.name in ("bin", "sbin") and not Path.home().is_relative_to(folder.parent)
        return cls(package.name, folder.parent if prefix else folder, folder)


def packages_of(use_case: UseCase) -> list[Package]:
    needed = {"npm": "npm"} if use_case.spec.workspace.npm else {}
    for service in use_case.spec.services.values():
        if service.kind and "processes" in use_case.spec.runtimes:
            needed |= KINDS[service.kind].PACKAGES
    return [Package(*it) for it in (use_case.spec.workspace.packages | needed).items()]


def installations(use_case: UseCase) -> list[Installation]:
    return [Installation.of(it, found) for it in packages_of(use_case) if (found := it.find())]


def why_not_gettable(use_case: UseCase) -> str | None:
    """What is missing and cannot be unpacked, with the one command that gets it."""
    if not (lacking := [it for it in packages_of(use_case) if not (it.find() or it.unpackable)]):
        return None
    command = f"sudo apt-get install {' '.join(dict.fromkeys(it.name for it in lacking))}"
    return (
        f"{use_case.name} needs {', '.join(it.program for it in lacking)} on PATH. "
        f"On Debian or Ubuntu, run `{command}`."
    )


def install(use_case: UseCase, say: Callable[[str], None]) -> None:
    if cause := why_not_gettable(use_case):
        raise BadInput(cause)
    for package in packages_of(use_case):
        if not package.find():
            package.install(say)
