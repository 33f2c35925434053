"""What earlier releases left in a batch's folder, brought to today's shape as it is read."""

import json
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from forge.assets import pictures
from forge.assets.attempts import ShotResult, seed_from
from forge.assets.audit.findings import REPORTED
from forge.assets.lore.canon import Canon
from forge.assets.output.final import Final
from forge.assets.output.progress import EVERY_COLUMN, Inputs, Progress
from forge.assets.own_files import (
    RESULTS,
    RESULTS_MB,
    SHEET,
    OwnFiles,
    fingerprint,
    free_name,
)
from forge.assets.renderers.base import BaseRenderer, Renderer
from forge.assets.shots import Shot
from forge.errors import BadInput
from forge.remediation import Decision
from forge.remediation.folders import with_relative_paths
from forge.remediation.names import stable_id
from forge.store import read_json, read_text


def from_version_1(document: dict[str, Any], shot_id: str) -> Any:
    """Version 1 stored whole paths, and made the review id from the folder's path."""
    out, result = document["out"], document.get("result") or {}
    review_id = result.get("review_id") or stable_id(shot_id, shot_id, out)
    return with_relative_paths(document, out) | {"review_id": review_id}


def with_inputs(stored: Progress, asked: Inputs, shot: Shot, renderer: Renderer | None) -> Progress:
    """Up to version 2 there is only a digest of the whole row. The attempts say the rest.

    A shot that was edited since is left with no inputs, which match no row.
    """
    if stored.asked:
        return stored

    def had(image: str | None) -> bool:
        report = [] if asked.report is None else [asked.report]
        row = shot.prompt, shot.seed, dict(shot.columns), image
        return stored.shot == stable_id("", *row, *report)

    if isinstance(renderer, BaseRenderer):
        read = tuple(renderer.bound({}))
    else:
        read = (EVERY_COLUMN,) if renderer else ()
    if not had(asked.image):
        first = stored.retried[0].attempts[0] if stored.retried else stored.first
        derived = (seed_from(shot.shot_id, it + 1) for it in range(stored.round))
        picture = first_picture(stored)
        if (
            read
            or first.prompt != shot.prompt
            or not (
                stored.seedless or first.seed in (derived if shot.seed is None else [shot.seed])
            )
            or (asked.image != picture if asked.image else had(picture))
            or asked.report is not None
            or any(it.fault == REPORTED for made in stored.attempts for it in made.findings)
        ):
            return stored
    return stored.model_copy(update={"asked": asked, "columns_read": read, "shot": ""})


def first_picture(stored: Progress) -> str | None:
    """Up to version 2, only the batch's copy says what a shot's own image was."""
    made = stored.retried[0].attempts if stored.retried else stored.attempts
    return pictures.digest_of(Path(made[0].image)) if made and made[0].image else None


def with_judge(stored: Progress, judge: str, canon: Canon, vision: str | None) -> Progress:
    """Up to version 2, the digest of the same lore and vision model was another."""
    facts = [(fact.owner, fact.wording, fact.forbidden) for fact in canon.facts]
    same = stored.judge == stable_id("", vision, [facts, canon.counts, sorted(canon.allowed)])
    return stored.model_copy(update={"judge": judge}) if same else stored


def answered(stored: Progress, decision: Decision | None) -> bool:
    """Up to version 2, only a round under way shows that a decision was taken into account."""
    under_way = not stored.result and (decision is Decision.RETRY or bool(stored.attempts))
    return stored.answered is None and under_way


def record_final(final: Final, stored: ShotResult | None) -> None:
    """For a shot that ran with no record kept, a copy of one of its attempts is Forge's."""
    if final.own.record.exists():
        return
    with final.own.changing() as written:
        for path in final.usual_paths():
            if (digest := fingerprint(path)) and final.among_attempts(path):
                written.digests[path.name] = [digest]
    if stored and stored.final:
        number = -1 if stored.accepted_attempt is None else stored.accepted_attempt
        final.adopt(Path(stored.attempts[number].image or ""), Path(stored.final).name)


def record_results(out: Path) -> None:
    """A batch that ran with no record kept has files that only look like Forge's own.

    A small edit would not show, so a copy of each is kept before it is replaced.
    """
    if (own := OwnFiles.of_batch(out)).record.exists():
        return
    with own.changing() as written:
        for path in (out / RESULTS, out / SHEET) if (out / "batch.json").exists() else ():
            if (digest := fingerprint(path)) and _looks_written(path):
                shutil.copy2(path, free_name(out, f"{path.stem}+earlier", path.suffix))
                written.digests[path.name] = [digest]


def _looks_written(path: Path) -> bool:
    with suppress(BadInput, ValidationError, TypeError):
        text = read_text(path, RESULTS_MB)
        if path.suffix == SHEET.suffix:
            return "<h1>Contact sheet: " in text and text.rstrip().endswith("</html>")
        rows = read_json(path, RESULTS_MB)
        known = all(set(it) == ShotResult.model_validate(it).model_fields_set for it in rows)
        return known and text == json.dumps(rows, indent=2) + "\n"
    return False
