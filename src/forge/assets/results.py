"""results.json and the contact sheet: every shot that has run in a folder, not only the last."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from forge.assets.attempts import ShotResult
from forge.assets.folder import ShotFolder
from forge.assets.own_files import OwnFiles, Written, fingerprint, free_name, names
from forge.assets.sheet import contact_sheet
from forge.assets.shots import Shot
from forge.errors import BadInput
from forge.remediation import ReviewQueue
from forge.remediation.folders import with_absolute_paths, with_relative_paths
from forge.store import read_json, read_text, write_atomic

RESULTS, SHEET = Path("results.json"), Path("contact-sheet.html")
# Ten kilobytes for each of the most shots that a list may hold.
RESULTS_MB = 1024


def write_results(out: Path, queue: ReviewQueue, ran: Sequence[ShotResult] = ()) -> None:
    start_record(out)
    results = _every_shot(out, ran)
    listed = json.dumps([result.model_dump(mode="json") for result in results], indent=2) + "\n"
    own = _own(out)
    with own.changing() as written:
        _write(own, written, RESULTS, listed.encode())
        _write(own, written, SHEET, contact_sheet(results, out, queue).encode())


def written_as(out: Path, wanted: Path) -> Path:
    """Where Forge has written one of the two: beside a person's file, if one has that name."""
    own = _own(out)
    return next(iter(_versions(own, own.read(), wanted)), out / wanted)


def start_record(out: Path) -> None:
    """A batch that ran with no record kept has files that only look like Forge's own.

    A small edit would not show, so a copy of each is kept before it is replaced.
    """
    if (own := _own(out)).record.exists():
        return
    with own.changing() as written:
        for path in (out / RESULTS, out / SHEET) if (out / "batch.json").exists() else ():
            if (digest := fingerprint(path)) and _looks_written(path):
                shutil.copy2(path, free_name(out, f"{path.stem}+earlier", path.suffix))
                written.digests[path.name] = [digest]


def _own(out: Path) -> OwnFiles:
    return OwnFiles(out, out / ".written" / "+batch.json")


def _versions(own: OwnFiles, written: Written, wanted: Path) -> list[Path]:
    return [it for it in own.unchanged(written) if it.suffix == wanted.suffix]


def _write(own: OwnFiles, written: Written, wanted: Path, content: bytes) -> None:
    before = _versions(own, written, wanted)
    places = names(own.folder, wanted.stem, wanted.suffix)
    target = next(it for it in places if it in before or not os.path.lexists(it))
    own.claim(written, target, digest := hashlib.sha256(content).hexdigest())
    write_atomic(target, content)
    written.digests[target.name] = [digest]
    for stale in set(before) - {target}:
        stale.unlink()


def _looks_written(path: Path) -> bool:
    with suppress(BadInput, ValidationError, TypeError):
        text = read_text(path, RESULTS_MB)
        if path.suffix == SHEET.suffix:
            return "<h1>Contact sheet: " in text and text.rstrip().endswith("</html>")
        rows = read_json(path, RESULTS_MB)
        known = all(set(it) == ShotResult.model_validate(it).model_fields_set for it in rows)
        return known and text == json.dumps(rows, indent=2) + "\n"
    return False


def _every_shot(out: Path, ran: Sequence[ShotResult]) -> list[ShotResult]:
    """In the order that they had, with those that just ran in their list's order."""
    folders = {it.name for it in out.glob("shots/*/")}
    latest = {_name(it): it for it in ran}
    others = folders - latest.keys()
    # The last list stands in for a shot that was stopped in a new round, or is damaged.
    found = {_name(it): it for it in _listed(out) if _name(it) in folders} if others else {}
    for name in sorted(others):
        with suppress(BadInput):
            stored = ShotFolder(out, name).load(name)
            if stored and stored.result and _name(stored.result) == name:
                found[name] = stored.result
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
