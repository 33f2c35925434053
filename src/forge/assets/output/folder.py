"""One shot's place in the output folder: its pictures, its progress and its winner."""

import os
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from forge.assets import pictures
from forge.assets.output import migration
from forge.assets.output.final import Final
from forge.assets.output.progress import Progress
from forge.assets.own_files import make_folder, names
from forge.errors import BadInput
from forge.remediation.folders import EntryFolder, with_absolute_paths, with_relative_paths
from forge.remediation.names import stable_id
from forge.store import read_json, require_version, write_json

PROGRESS_VERSION = 3


@dataclass(frozen=True)
class ShotFolder:
    out: Path
    name: str

    @property
    def path(self) -> Path:
        return self.out / "shots" / self.name

    @property
    def final(self) -> Final:
        return Final(self.out, self.name)

    @property
    def for_review(self) -> EntryFolder:
        return EntryFolder(self.out, f"shots/{self.name}/progress.json")

    def load(self, shot_id: str) -> Progress | None:
        file = self.path / "progress.json"
        if not file.exists():
            return None
        document = read_json(file)
        require_version(document, "progress_version", PROGRESS_VERSION, file)
        try:
            if document["progress_version"] == 1:
                document = migration.from_version_1(document, shot_id)
            stored = Progress.model_validate(with_absolute_paths(document, self.out))
        except (ValidationError, KeyError, AttributeError):
            raise BadInput(f"{file} is damaged. Delete it to start that shot over.") from None
        migration.record_final(self.final, stored.result)
        return stored

    def save(self, progress: Progress) -> None:
        make_folder(self.path)
        self.final.own.start_record()
        document = with_relative_paths(progress.model_dump(mode="json"), self.out)
        write_json(self.path / "progress.json", {"progress_version": PROGRESS_VERSION, **document})

    def free_place(self, round_number: int, attempt: int) -> Path:
        """Where an attempt's picture goes. No file has its stem, so a sidecar harms none either."""
        make_folder(folder := self.path / f"round-{round_number}")
        taken = {it.name.partition(".")[0].casefold() for it in folder.iterdir()}
        return next(
            it for it in names(folder, f"attempt-{attempt}", ".png") if it.stem not in taken
        )

    def store_picture(self, picture: Path, place: Path) -> Path:
        """A picture at `place`, under the ending that fits it. One from elsewhere is copied."""
        target = place.with_suffix(pictures.suffix(picture))
        if target != picture and os.path.lexists(target):  # The renderer left both.
            return picture if picture == place else self.store_picture(picture, _beside(place))
        if picture == place:
            return picture.replace(target)
        if picture != target:
            pictures.copy(picture, target)
        return target


def new_review_id(shot_id: str) -> str:
    return stable_id(shot_id, os.urandom(8).hex())


def _beside(place: Path) -> Path:
    return place.with_stem(f"{place.stem}+copy")
