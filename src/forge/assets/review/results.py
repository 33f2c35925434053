"""results.json and the contact sheet: every shot that has run in a folder, not only the last."""

import hashlib
import json
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from forge.assets.attempts import ShotResult
from forge.assets.output import migration
from forge.assets.output.folder import ShotFolder
from forge.assets.own_files import (
    RESULTS,
    RESULTS_MB,
    SHEET,
    Manifest,
    OwnFiles,
    names,
)
from forge.assets.review.contact_sheet import contact_sheet
from forge.assets.shots import Shot
from forge.errors import BadInput
from forge.remediation import ReviewQueue
from forge.remediation.folders import with_absolute_paths, with_relative_paths
from forge.store import read_json, write_atomic


def write_results(out: Path, queue: ReviewQueue, ran: Sequence[ShotResult] = ()) -> None:
    migration.record_results(out)
    results = _every_shot(out, ran)
    listed = json.dumps([result.model_dump(mode="json") for result in results], indent=2) + "\n"
    own = OwnFiles.of_batch(out)
    with own.changing() as written:
        _write(own, written, RESULTS, listed.encode())
        _write(own, written, SHEET, contact_sheet(results, out, queue).encode())


def written_as(out: Path, wanted: Path) -> Path:
    """Where Forge has written one of the two: beside a person's file, if one has that name."""
    own = OwnFiles.of_batch(out)
    return next(iter(_versions(own, own.read(), wanted)), out / wanted)


def _versions(own: OwnFiles, written: Manifest, wanted: Path) -> list[Path]:
    return [it for it in own.unchanged(written) if it.suffix == wanted.suffix]


def _write(own: OwnFiles, written: Manifest, wanted: Path, content: bytes) -> None:
    before = _versions(own, written, wanted)
    places = names(own.folder, wanted.stem, wanted.suffix)
    target = next(it for it in places if it in before or not os.path.lexists(it))
    own.claim(written, target, digest := hashlib.sha256(content).hexdigest())
    write_atomic(target, content)
    written.digests[target.name] = [digest]
    for stale in set(before) - {target}:
        stale.unlink()


def stored_results(out: Path, but: Collection[str] = ()) -> Iterator[ShotResult]:
    for name in sorted({it.name for it in out.glob("shots/*/")}.difference(but)):
        with suppress(BadInput):
            stored = ShotFolder(out, name).load(name)
            if stored and stored.result and _name(stored.result) == name:
                yield stored.result


def _every_shot(out: Path, ran: Sequence[ShotResult]) -> list[ShotResult]:
    """In the order that they had, with those that just ran in their list's order."""
    folders = {it.name for it in out.glob("shots/*/")}
    latest = {_name(it): it for it in ran}
    others = folders - latest.keys()
    # The last list stands in for a shot that was stopped in a new round, or is damaged.
    found = {_name(it): it for it in _listed(out) if _name(it) in folders} if others else {}
    found |= {_name(it): it for it in stored_results(out, but=latest)}
    in_order = iter(ran)
    return [next(in_order) if name in latest else it for name, it in (found | latest).items()]


def _listed(out: Path) -> Iterator[ShotResult]:
    with suppress(BadInput, ValidationError, TypeError):
        for row in read_json(written_as(out, RESULTS), RESULTS_MB):
            images = map(Path, ShotResult.model_validate(row).images)
            # The batch may have moved since.
            then = next((it.parents[3] for it in images if len(it.parents) > 3), out)
            moved = with_absolute_paths(with_relative_paths(row, then), out)
            yield ShotResult.model_validate(moved)


def _name(result: ShotResult) -> str:
    return Shot(result.shot_id, "").name
