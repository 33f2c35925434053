"""One shot's winner in final/, among whatever people keep there."""

import os
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from forge.assets import pictures
from forge.assets.attempts import ShotAttempt
from forge.assets.own_files import (
    Manifest,
    OwnFiles,
    fingerprint,
    free_name,
    make_folder,
    names,
)


@dataclass(frozen=True)
class Final:
    out: Path
    name: str

    @property
    def own(self) -> OwnFiles:
        return OwnFiles(self.out / "final", self.out / ".written" / f"{self.name}.json")

    @property
    def winner(self) -> Path | None:
        """As it was published, or as a person has retouched it."""
        written = self.own.read()
        return None if written.withdrawn else self._last_winner(written)

    def others(self, winner: str | None) -> tuple[str, ...]:
        """What else has this shot's name."""
        return tuple(
            str(it) for it in self.usual_paths() if os.path.lexists(it) and str(it) != winner
        )

    def published(self, attempts: Sequence[ShotAttempt]) -> int | None:
        """The number of the attempt whose picture is in final/."""
        if (written := self.own.read()).withdrawn:
            return None
        for number, image in enumerate(Path(it.image or "") for it in attempts):
            final = self._last_winner(written) or self._named(image.suffix)
            if image.name and (there := fingerprint(final)) and there == fingerprint(image):
                return number
        return None

    def publish(self, picture: Path) -> Path:
        with self.own.changing() as written:
            source = pictures.digest_of(picture)
            if written.source != source or not (target := self._last_winner(written)):
                self._clear(written)
                target = self._write(written, picture)
            written.winner, written.source, written.withdrawn = target.name, source, False
            return target

    def unpublish(self, retouched_to: str = "") -> None:
        """Take out what Forge put there. A retouched winner stays, unless it has a name to take."""
        if not (self.own.read().digests or self.winner):
            return
        with self.own.changing() as written:
            self._clear(written)
            if retouched_to and (winner := self._last_winner(written)) and fingerprint(winner):
                self._move_to_attempts(winner, retouched_to)
            written.withdrawn = bool(self._last_winner(written))
            written.winner = written.winner if written.withdrawn else None

    def adopt(self, picture: Path, name: str = "") -> None:
        """Take a file for the winner made from `picture`, if no winner is on record."""
        final = self.own.folder / name if name else self._named(picture.suffix)
        if picture.name and not self.own.read().winner and _holds_a_picture(final):
            with self.own.changing() as written:
                written.winner, written.source = final.name, pictures.digest_of(picture)

    def _write(self, written: Manifest, picture: Path) -> Path:
        make_folder(self.own.folder)
        with tempfile.TemporaryDirectory(prefix=".", dir=self.own.folder) as aside:
            pictures.copy(picture, copy := Path(aside, "picture"))
            digest = fingerprint(copy) or ""
            for target in names(self.own.folder, self.name, picture.suffix):
                if fingerprint(target) == digest:
                    break
                room = copy.is_dir() and target.is_dir() and not target.is_symlink()
                if not os.path.lexists(target) or (room and not pictures.frame_files(target)):
                    self.own.claim(written, target, digest)
                    _move(copy, target)
                    break
        return target

    def _clear(self, written: Manifest) -> None:
        for path in self.own.unchanged(written):
            if not self.among_attempts(path):  # Its attempt was deleted, so it is the only copy.
                self._move_to_attempts(path, "winner")
            elif path.is_file():
                path.unlink()
            else:
                for frame in pictures.frame_files(path):
                    frame.unlink()
                with suppress(OSError):  # It stays for whatever else it holds.
                    path.rmdir()
            del written.digests[path.name]

    def among_attempts(self, path: Path) -> bool:
        made = (self.out / "shots" / self.name).glob("round-*/attempt-*")
        return fingerprint(path) in map(fingerprint, made)

    def _move_to_attempts(self, path: Path, stem: str) -> None:
        make_folder(folder := self.out / "shots" / self.name)
        ending = path.suffix
        with suppress(pictures.Unreadable):
            ending = pictures.suffix(path)
        _move(path, free_name(folder, stem, ending))

    def _last_winner(self, written: Manifest) -> Path | None:
        path = self.own.folder / (written.winner or "")
        return path if written.winner and _holds_a_picture(path) else None

    def usual_paths(self) -> list[Path]:
        return [self._named(it) for it in ("", *pictures.SUFFIXES.values(), *pictures.VIDEOS)]

    def _named(self, ending: str) -> Path:
        return self.own.folder / f"{self.name}{ending}"


def _holds_a_picture(path: Path) -> bool:
    return path.is_file() or (path.is_dir() and bool(pictures.frame_files(path)))


def _move(picture: Path, target: Path) -> None:
    """Of a folder, only the frames."""
    if picture.is_file():
        shutil.move(picture, target)
        return
    make_folder(target)
    for frame in pictures.frame_files(picture):
        shutil.move(frame, target / frame.name)
    with suppress(OSError):
        picture.rmdir()
