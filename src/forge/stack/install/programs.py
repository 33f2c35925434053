"""Find the outside programs: on PATH, else in the cache, which `install` fills."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from forge import home
from forge.errors import BadInput, CannotJudge
from forge.stack.install import debian, releases
from forge.store import locked


@dataclass(frozen=True)
class Program:
    names: tuple[str, ...]
    debian_packages: tuple[str, ...]
    release: releases.ReleaseArchive | None = None

    @property
    def name(self) -> str:
        return self.names[0]

    @property
    def folder(self) -> Path:
        """Where Forge unpacks it. A program from there must also run there; see debian.py."""
        return home.cache() / "programs" / self.debian_packages[0]

    def find(self) -> Path | None:
        unpacked = f"{self.folder / 'usr/bin'}:{self.folder}"
        places = (shutil.which(name, path=path) for path in (None, unpacked) for name in self.names)
        return next((Path(place).absolute() for place in places if place), None)

    def require(self) -> Path:
        if found := self.find():
            return found
        raise BadInput(f"{self.name} is not installed. Run `forge setup <use-case>` to get it.")


PROMETHEUS = Program(
    ("prometheus",), ("prometheus",), releases.ReleaseArchive("prometheus", "3.5.0")
)
# Debian 12 packs promtool with Prometheus, and Debian 13 on its own.
PROMTOOL = Program(("promtool",), ("prometheus", "promtool"), PROMETHEUS.release)
ALERTMANAGER = Program(
    ("alertmanager", "prometheus-alertmanager"),
    ("prometheus-alertmanager",),
    releases.ReleaseArchive("alertmanager", "0.28.1"),
)
BUBBLEWRAP = Program(("bwrap",), ("bubblewrap",))
MONITOR = (PROMTOOL, PROMETHEUS, ALERTMANAGER)


def install(program: Program, say: Callable[[str], None]) -> None:
    if program.find():
        return
    with locked(program.folder, wait_seconds=900):
        if program.find():
            return
        failures = []
        for origin, fetch in _origins(program):
            say(f"Getting {program.name} from {origin}")
            try:
                _unpack_into(program, fetch)
                return
            except CannotJudge as error:
                failures.append(f"From {origin}: {error}")
    raise CannotJudge(
        "\n".join([f"Cannot get {program.name}; put it on PATH yourself.", *failures])
    )


def _origins(program: Program) -> list[tuple[str, Callable[[Path], None]]]:
    origins: list[tuple[str, Callable[[Path], None]]] = []
    if debian.available():
        packages = program.debian_packages
        origins.append(("Debian's package", lambda folder: debian.unpack(packages, folder)))
    if program.release:
        origins.append(("its makers' release", program.release.unpack))
    return origins


def _unpack_into(program: Program, fetch: Callable[[Path], None]) -> None:
    aside = program.folder.with_name(f"{program.folder.name}.partial")
    shutil.rmtree(aside, ignore_errors=True)
    aside.mkdir(parents=True)
    try:
        fetch(aside)
        if not any(any(aside.rglob(name)) for name in program.names):
            raise CannotJudge(f"it holds no {program.name}.")
        shutil.rmtree(program.folder, ignore_errors=True)
        aside.rename(program.folder)
    finally:
        shutil.rmtree(aside, ignore_errors=True)
