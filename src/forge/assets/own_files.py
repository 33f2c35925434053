"""What Forge wrote in a batch's folder, by digest. It replaces or removes nothing else."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, ValidationError

from forge.assets import pictures
from forge.errors import BadInput
from forge.store import locked, read_json, require_version, write_json

WRITTEN_VERSION = 1
RESULTS, SHEET = Path("results.json"), Path("contact-sheet.html")
# Ten kilobytes for each of the most shots that a list may hold.
RESULTS_MB = 1024
# No shot's name holds a plus, so a file that steps aside takes no other shot's place.
ASIDE = "+forge"
Name = Annotated[str, Field(pattern=r"^[^./][^/]*$")]


class Manifest(BaseModel):
    # With the digest before the last too, since a write may be stopped after it is recorded.
    digests: dict[Name, list[str]] = {}
    # For a shot: its winner, even if retouched since, and the picture that it was copied from.
    winner: Name | None = None
    source: str = ""
    withdrawn: bool = False


@dataclass(frozen=True)
class OwnFiles:
    """The files in `folder` that `record` lists."""

    folder: Path
    record: Path

    @classmethod
    def of_batch(cls, out: Path) -> "OwnFiles":
        return cls(out, out / ".written" / "+batch.json")

    def start_record(self) -> None:
        if not self.record.exists():
            with self.changing():
                pass

    def read(self) -> Manifest:
        if not self.record.exists():
            return Manifest()
        document = read_json(self.record)
        require_version(document, "written_version", WRITTEN_VERSION, self.record)
        try:
            return Manifest.model_validate(document)
        except ValidationError:
            raise BadInput(f"{self.record} is damaged. Delete it.") from None

    def save(self, written: Manifest) -> None:
        make_folder(self.record.parent)
        write_json(self.record, {"written_version": WRITTEN_VERSION, **written.model_dump()})

    @contextmanager
    def changing(self) -> Iterator[Manifest]:
        make_folder(self.record.parent)
        with locked(self.record):
            yield (written := self.read())
            if not self.record.exists() or written != self.read():
                self.save(written)

    def unchanged(self, written: Manifest) -> list[Path]:
        """Those that still hold what Forge wrote."""
        listed = written.digests.items()
        return [self.folder / it for it, own in listed if fingerprint(self.folder / it) in own]

    def claim(self, written: Manifest, path: Path, digest: str) -> None:
        """Before the write, so that a crash leaves no file of Forge's that it would not know."""
        written.digests[path.name] = [*filter(None, [fingerprint(path)]), digest]
        self.save(written)


def names(folder: Path, stem: str, ending: str) -> Iterator[Path]:
    """The name that is wanted, and then those to take while it is someone else's."""
    yield folder / f"{stem}{ending}"
    yield folder / f"{stem}{ASIDE}{ending}"
    yield from (folder / f"{stem}{ASIDE}{number}{ending}" for number in count(2))


def free_name(folder: Path, stem: str, ending: str) -> Path:
    return next(it for it in names(folder, stem, ending) if not os.path.lexists(it))


def fingerprint(path: Path) -> str | None:
    """Of a file, or of a folder's frames. A link has none, since Forge makes no links."""
    try:
        if path.is_symlink():
            return None
        if path.is_file():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
        frames = [(it.name, it.is_file() and fingerprint(it)) for it in pictures.frame_files(path)]
    except OSError:
        return None
    whole = frames and all(digest for _, digest in frames)
    return hashlib.sha256(repr(frames).encode()).hexdigest() if whole else None


def make_folder(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BadInput(
            f"Cannot make the folder {path}: {error.strerror}. Move what is in the way, or choose "
            "another --out."
        ) from None
