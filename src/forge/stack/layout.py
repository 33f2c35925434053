"""Where one stack keeps its live state."""

import os
import shutil
import stat
from dataclasses import dataclass
from pathlib import Path

from forge import home
from forge.errors import BadInput, CannotJudge
from forge.stack.disk import utility
from forge.usecase.locate import Location

# A program that fails to write may free a little as it ends.
LEAST_FREE_BYTES = 4 * 2**20


@dataclass(frozen=True)
class Layout:
    """No name here says which scenario is in: a responder can read these paths in its mounts."""

    folder: Path

    @classmethod
    def of(cls, location: Location, slot: str = "") -> "Layout":
        return cls(home.state() / "stacks" / f"{location.key}{slot}")

    @property
    def origin(self) -> Path:
        """The healthy history, which outlives `down`."""
        return self.folder / "origin.git"

    @property
    def passing_tests(self) -> Path:
        """Which tests pass on each faulty revision, which outlives `down`."""
        return self.folder / "passing-tests"

    @property
    def claim(self) -> Path:
        return self.folder / "claim"

    @property
    def docker(self) -> Path:
        """Which Docker holds things of this stack. It stays until they are gone."""
        return self.folder / "docker"

    @property
    def drill(self) -> Path:
        return self.folder / "state.json"

    @property
    def live(self) -> Path:
        """Everything that `down` removes."""
        return self.folder / "live"

    @property
    def supervisor(self) -> Path:
        return self.live / "supervisor.json"

    @property
    def processes(self) -> Path:
        return self.live / "processes"

    @property
    def monitor(self) -> Path:
        return self.live / "monitor"

    @property
    def grafana(self) -> Path:
        return self.live / "grafana"

    @property
    def logs(self) -> Path:
        """The services' logs, which a responder may read."""
        return self.live / "logs"

    @property
    def own_logs(self) -> Path:
        return self.live / "own-logs"

    @property
    def releases(self) -> Path:
        return self.live / "releases"

    @property
    def exports(self) -> Path:
        return self.live / "exports"

    @property
    def data(self) -> Path:
        return self.live / "data"

    @property
    def stores(self) -> Path:
        """A folder for each third-party service's data, which no other service sees."""
        return self.live / "stores"

    @property
    def all_data(self) -> tuple[Path, Path]:
        return self.data, self.stores

    @property
    def twin(self) -> "Layout":
        """Of the second set of services, on which revisions are rehearsed."""
        return Layout(self.live / "twin")

    @property
    def run(self) -> Path:
        """What belongs to the current run alone."""
        return self.live / "current"

    @property
    def repository(self) -> Path:
        return self.run / "repository.git"

    @property
    def snapshot(self) -> Path:
        """The data and the logs as they were when the fault went in."""
        return self.run / "snapshot"

    @property
    def kept_data(self) -> Path:
        """Another copy of the data, from which revisions are started to be compared."""
        return self.run / "kept-data"

    @property
    def hand_off(self) -> Path:
        """A reading of what was stored when the responder got the incident."""
        return self.run / "hand-off"

    @property
    def work_area(self) -> Path:
        return self.run / "work-area"


def remove(folder: Path) -> None:
    """Remove a tree, however deep, and even one that code under test left read-only."""
    if os.path.lexists(folder) and utility("rm", "-rf", "--", folder).returncode:
        utility("chmod", "-R", "u+rwX", "--", folder)
        utility("rm", "-rf", "--", folder)


def renew(folder: Path) -> Path:
    remove(folder)
    folder.mkdir(parents=True)
    return folder


def require_room(folder: Path, failure: str) -> None:
    """Nobody is blamed for a failure on a full disk. Ask before a clean-up makes room."""
    if shutil.disk_usage(folder).free < LEAST_FREE_BYTES:
        raise CannotJudge(f"{failure}, but the disk that holds {folder} is full.")


def copy(source: Path, target: Path) -> None:
    """Copy files, folders and links as links; sockets and pipes mean nothing in a copy."""

    def special(folder: str, names: list[str]) -> list[str]:
        modes = {name: Path(folder, name).lstat().st_mode for name in names}
        return [name for name, mode in modes.items() if stat.S_ISSOCK(mode) or stat.S_ISFIFO(mode)]

    remove(target)
    try:
        shutil.copytree(source, target, symlinks=True, ignore=special)
    except RecursionError:
        raise BadInput(f"{source} holds folders that are nested too deep to copy.") from None
