"""One shot's place in the output folder: its pictures, its progress and its winner."""

import hashlib
import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from forge.assets import pictures
from forge.assets.attempts import Retried, ShotAttempt, ShotCandidate, ShotResult
from forge.assets.audit.findings import Frozen
from forge.errors import BadInput
from forge.remediation.folders import EntryFolder, with_absolute_paths, with_relative_paths
from forge.remediation.names import stable_id
from forge.store import read_json, require_version, write_atomic, write_json

PROGRESS_VERSION = 2


class Rendered(Frozen):
    take: ShotCandidate
    image: str


class ShotProgress(Frozen):
    """Saved after every render and every audit, so that a stopped batch repeats neither."""

    review_id: str  # of the shot's review entry, should it need one; the same in every round
    shot: str  # a digest of what was asked for
    judge: str  # and one of the lore and the vision model that it was held to
    round: int = 1  # Starting over keeps the earlier rounds' pictures.
    first: ShotCandidate
    rendered: Rendered | None = None
    attempts: tuple[ShotAttempt, ...] = ()
    max_iterations: int | None = None
    result: ShotResult | None = None
    accepted: int | None = None  # the attempt that a person chose
    retried: tuple[Retried, ...] = ()


@dataclass(frozen=True)
class ShotFolder:
    out: Path
    name: str

    @property
    def path(self) -> Path:
        return self.out / "shots" / self.name

    @property
    def for_review(self) -> EntryFolder:
        return EntryFolder(self.out, f"shots/{self.name}/progress.json")

    def load(self, shot_id: str) -> ShotProgress | None:
        file = self.path / "progress.json"
        if not file.exists():
            return None
        document = read_json(file)
        require_version(document, "progress_version", PROGRESS_VERSION, file)
        try:
            if document["progress_version"] == 1:
                document = _from_version_1(document, shot_id)
            return ShotProgress.model_validate(with_absolute_paths(document, self.out))
        except (ValidationError, KeyError, AttributeError):
            raise BadInput(f"{file} is damaged. Delete it to start that shot over.") from None

    def save(self, progress: ShotProgress) -> None:
        document = with_relative_paths(progress.model_dump(mode="json"), self.out)
        write_json(self.path / "progress.json", {"progress_version": PROGRESS_VERSION, **document})

    def published(self, attempts: Sequence[ShotAttempt]) -> int | None:
        """The number of the attempt whose picture is in final/."""
        for number, attempt in enumerate(attempts):
            final = self._final(Path(attempt.image or "").suffix)
            if (
                attempt.image
                and final.exists()
                and Path(attempt.image).exists()
                and digest_of(final) == digest_of(Path(attempt.image))
            ):
                return number
        return None

    @property
    def winner(self) -> Path | None:
        """What final/ holds of this shot."""
        finals = map(self._final, ("", *pictures.SUFFIXES.values()))
        return next((it for it in finals if it.exists()), None)

    def clear_place(self, round_number: int, attempt: int) -> Path:
        """Where an attempt's picture goes, cleared of anything that a stopped render left."""
        place = self.path / f"round-{round_number}" / f"attempt-{attempt}.png"
        place.parent.mkdir(parents=True, exist_ok=True)
        for leftover in (place.with_suffix(""), *place.parent.glob(f"{place.stem}.*")):
            _remove(leftover)
        return place

    def store_picture(self, picture: Path, place: Path) -> Path:
        """A picture at `place`, under the ending that fits it. One from elsewhere is copied."""
        target = place.with_suffix(pictures.suffix(picture))
        if picture == place:
            return picture.replace(target)
        _copy(picture, target)
        return target

    def publish(self, picture: Path) -> Path:
        target = self._final(picture.suffix)
        self.unpublish(but=target if picture.is_file() else None)
        _copy(picture, target)
        return target

    def unpublish(self, but: Path | None = None) -> None:
        """Take out an earlier winner; it is still among its round's pictures."""
        for ending in ("", *pictures.SUFFIXES.values()):
            earlier = self._final(ending)
            if earlier != but and earlier.is_dir() == (not ending):
                _remove(earlier)

    def _final(self, ending: str) -> Path:
        return self.out / "final" / f"{self.name}{ending}"


def new_review_id(shot_id: str) -> str:
    return stable_id(shot_id, os.urandom(8).hex())


def digest_of(picture: Path) -> str:
    digest = hashlib.sha256()
    try:
        for file in pictures.frame_files(picture) if picture.is_dir() else [picture]:
            if file.is_file() and file.stat().st_size <= pictures.MOST_BYTES:
                digest.update(file.read_bytes())
    except OSError:
        return "unreadable"  # The audit will say why.
    return digest.hexdigest()


def _from_version_1(document: dict[str, Any], shot_id: str) -> Any:
    """Version 1 stored whole paths, and made the review id from the folder's path."""
    out, result = document["out"], document.get("result") or {}
    review_id = result.get("review_id") or stable_id(shot_id, shot_id, out)
    return with_relative_paths(document, out) | {"review_id": review_id}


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
