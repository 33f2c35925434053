"""One shot's place in the output folder: its pictures, its progress and its winner."""

import hashlib
import shutil
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from forge.assets import pictures
from forge.assets.audit.findings import Frozen
from forge.assets.takes import ShotAttempt, ShotResult, Take
from forge.errors import BadInput
from forge.store import read_json, require_version, write_atomic, write_json

PROGRESS_VERSION = 1


class Rendered(Frozen):
    take: Take
    image: str


class Progress(Frozen):
    """Saved after every render and every audit, so that a stopped batch repeats neither."""

    shot: str  # a digest of what was asked for
    judge: str  # and one of the lore and the vision model that it was held to
    round: int = 1  # Starting over keeps the earlier rounds' pictures.
    first: Take
    rendered: Rendered | None = None
    attempts: tuple[ShotAttempt, ...] = ()
    max_iterations: int | None = None
    result: ShotResult | None = None


@dataclass(frozen=True)
class ShotFolder:
    out: Path
    name: str

    @property
    def path(self) -> Path:
        return self.out / "shots" / self.name

    def load(self) -> Progress | None:
        file = self.path / "progress.json"
        if not file.exists():
            return None
        document = read_json(file)
        require_version(document, "progress_version", PROGRESS_VERSION, file)
        try:
            return Progress.model_validate(_moved(document, document.get("out"), str(self.out)))
        except ValidationError:
            raise BadInput(f"{file} is damaged. Delete it to start that shot over.") from None

    def save(self, progress: Progress) -> None:
        header = {"progress_version": PROGRESS_VERSION, "out": str(self.out)}
        write_json(self.path / "progress.json", header | progress.model_dump(mode="json"))

    def vacant(self, round_number: int, attempt: int) -> Path:
        """Where an attempt's picture goes, cleared of anything that a stopped render left."""
        place = self.path / f"round-{round_number}" / f"attempt-{attempt}.png"
        place.parent.mkdir(parents=True, exist_ok=True)
        for leftover in (place.with_suffix(""), *place.parent.glob(f"{place.stem}.*")):
            _remove(leftover)
        return place

    def take_in(self, picture: Path, place: Path) -> Path:
        """A picture at `place`, under the ending that fits it. One from elsewhere is copied."""
        target = place.with_suffix(pictures.suffix(picture))
        if picture == place:
            return picture.replace(target)
        _copy(picture, target)
        return target

    def publish(self, picture: Path) -> Path:
        target = self.out / "final" / f"{self.name}{picture.suffix}"
        self.unpublish(but=target if picture.is_file() else None)
        _copy(picture, target)
        return target

    def unpublish(self, but: Path | None = None) -> None:
        """Take out an earlier winner; it is still among its round's pictures."""
        for ending in ("", *pictures.SUFFIXES.values()):
            earlier = self.out / "final" / f"{self.name}{ending}"
            if earlier != but and earlier.is_dir() == (not ending):
                _remove(earlier)


def digest_of(picture: Path) -> str:
    digest = hashlib.sha256()
    try:
        for file in pictures.frame_files(picture) if picture.is_dir() else [picture]:
            if file.is_file() and file.stat().st_size <= pictures.MOST_BYTES:
                digest.update(file.read_bytes())
    except OSError:
        return "unreadable"  # The audit will say why.
    return digest.hexdigest()


def _moved(value: object, old: object, new: str) -> object:
    """Stored paths, after the output folder was renamed or copied."""
    if old == new or not isinstance(old, str):
        return value
    if isinstance(value, dict):
        return {key: _moved(item, old, new) for key, item in value.items()}
    if isinstance(value, list):
        return [_moved(item, old, new) for item in value]
    if isinstance(value, str) and value.startswith(f"{old}/"):
        return new + value.removeprefix(old)
    return value


def _copy(picture: Path, target: Path) -> None:
    if picture.is_file():
        write_atomic(target, picture.read_bytes())
        return
    for frame in pictures.frame_files(picture):
        write_atomic(target / frame.name, frame.read_bytes())


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
