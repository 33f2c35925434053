"""The containers, networks, volumes and images that one stack made, found by its label."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from forge.errors import CannotJudge
from forge.stack.docker_engine import Engine
from forge.store import read_json, write_json

LABEL = "incident-forge.stack"
KINDS = {
    "container": (("ls", "--all"), ("rm", "--force", "--volumes")),
    "network": (("ls",), ("rm",)),
    "volume": (("ls",), ("rm", "--force")),
}
COPY_SECONDS = 1500


@dataclass(frozen=True)
class DockerResources:
    engine: Engine
    owner: str

    @property
    def label(self) -> str:
        return f"{LABEL}={self.owner}"

    @property
    def of_ci(self) -> "DockerResources":
        return DockerResources(self.engine, f"{self.owner}-ci")

    @property
    def of_twin(self) -> "DockerResources":
        return DockerResources(self.engine, f"{self.owner}-twin")

    @property
    def of_stack(self) -> "DockerResources":
        """The one whose images CI and the twin share."""
        return DockerResources(self.engine, self.owner.removesuffix("-ci").removesuffix("-twin"))

    def write(self, folder: Path) -> None:
        write_json(folder / f"{self.owner}.json", asdict(self))

    def named(self, name: str) -> str:
        return f"{self.owner}_{name}"

    def listed(self, kind: str) -> list[str]:
        listing = KINDS[kind][0]
        return self.engine.must(kind, *listing, "--quiet", f"--filter=label={self.label}").split()

    def remove(self, *kinds: str) -> None:
        for kind in kinds or KINDS:
            if found := self.listed(kind):
                self.engine.run(kind, *KINDS[kind][1], *found)

    def images(self) -> list[str]:
        mine = "--filter", f"reference={self.owner}_*", "--format", "{{.Repository}}:{{.Tag}}"
        return self.engine.must("image", "ls", *mine).split()

    def remove_images(self, keep: Collection[str] = ()) -> None:
        """By name alone, and never by force: another's image may be built on the same layers."""
        if unwanted := set(self.images()).difference(keep):
            self.engine.run("image", "rm", *sorted(unwanted))

    def save_volumes(self, image: str, archive: Path) -> None:
        if volumes := self.listed("volume"):
            with archive.open("wb") as file:
                self._copy(volumes, image, "{}:/volumes", "-", stdout=file)
            write_json(archive.with_suffix(".json"), list(map(self._plain, volumes)))

    def load_volumes(self, image: str, archive: Path) -> list[str]:
        if not archive.exists():
            return []
        volumes = list(map(self.named, read_json(archive.with_suffix(".json"))))
        for volume in volumes:
            self.engine.must("volume", "create", "--label", self.label, volume)
        with archive.open("rb") as file:
            self._copy(volumes, image, "-", "{}:/", stdin=file)
        return volumes

    def _plain(self, name: str) -> str:
        return name.removeprefix(self.named(""))

    def _copy(self, volumes: list[str], image: str, *ends: str, **streams: object) -> None:
        """Through a container that is never started, so any image serves."""
        places = {it: f"/volumes/{self._plain(it)}" for it in volumes}
        mounts = (
            f"--mount=type=volume,src={it},dst={to},volume-nocopy" for it, to in places.items()
        )
        made = self.engine.must(
            "create", "--label", self.label, "--network=none", *mounts, image, "unused"
        ).strip()
        try:
            self.engine.must(
                "cp", *(end.format(made) for end in ends), timeout=COPY_SECONDS, **streams
            )
        finally:
            self.engine.run("rm", "--force", "--volumes", made)


def remove_all(folder: Path) -> None:
    """Everything of each stack that is written down here. With Docker away, a later call will."""
    for path in folder.glob("*.json"):
        written = read_json(path)
        own = DockerResources(Engine(**written["engine"]), written["owner"])
        with suppress(CannotJudge):
            own.of_ci.remove()
            for each in (own.of_twin, own):
                each.remove()
                each.remove_images()
            path.unlink()
