"""Check the pixels of every frame, and choose the frames that are worth a model's time."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from PIL import Image, ImageChops

from forge.assets import pictures
from forge.assets.audit.findings import Category, Finding
from forge.assets.audit.photometric import photometric
from forge.assets.audit.temporal import temporal
from forge.assets.lore.looks import Look

THUMBNAIL_SIDE = 32
# Every third frame, but at most so many; then those that differ most from these, by so many levels.
STEP, MOST_SPACED, MOST_KEY_FRAMES, DIFFERENT = 3, 12, 16, 24
# A frame is blurred under this share of the clip's usual sharpness.
SOFTENED = 0.6


@dataclass(frozen=True)
class Scan:
    findings: list[Finding]
    thumbnails: list[Image.Image]
    pixels: str  # a digest


def scan(path: Path, allowed: Collection[Look]) -> Scan:
    """A fault of the whole shot is photometric; one that comes and goes is temporal."""
    thumbnails, by_frame, digest = [], [], hashlib.sha256()
    for frame in pictures.frames(path):
        thumbnails.append(frame.resize((THUMBNAIL_SIDE,) * 2, Image.Resampling.BOX))
        by_frame.append(photometric(frame, allowed))
        digest.update(frame.tobytes())
    # A flash or a fade that the lore allows may darken some frames, so half of them must agree.
    found = [finding for findings, _ in by_frame for finding in findings]
    faults = [it.fault for it in found]
    common = {it.fault: it for it in found if faults.count(it.fault) * 2 >= len(by_frame)}
    sharpness = [it for _, it in by_frame]
    spoiled = _lasting([n for n, (it, _) in enumerate(by_frame) if it], len(by_frame))
    unsteady = temporal(thumbnails, spoiled, allowed)
    findings = unsteady or [*common.values()] or _blurred_in_part(sharpness)
    return Scan(findings, thumbnails, digest.hexdigest()[:16])


def _lasting(numbers: list[int], count: int) -> list[int]:
    """A quick movement smears a frame or two of any long clip."""
    return numbers if len(numbers) >= min(3, count / 12) else []


def _blurred_in_part(sharpness: Sequence[float | None]) -> list[Finding]:
    """Held to the clip's own frames, since a codec's blocks make any blur look sharper."""
    usual = median([it for it in sharpness if it is not None] or [0])
    soft = [n for n, it in enumerate(sharpness, 1) if it is not None and it < SOFTENED * usual]
    if not _lasting(soft, len(sharpness)):
        return []
    where = f"{len(soft)} of {len(sharpness)} frames, from frame {soft[0]} to frame {soft[-1]}"
    report = f"The shot is blurred in {where}."
    return [Finding(category=Category.TEMPORAL, fault="blur", report=report, confidence=0.85)]


def key_frames(path: Path, thumbnails: Sequence[Image.Image]) -> dict[int, Image.Image]:
    """By number, from 1. A change between two evenly spaced frames gets a frame of its own."""
    last = len(thumbnails) - 1
    gaps = min(-(-last // STEP), MOST_SPACED - 1) or 1
    chosen = {last * it // gaps for it in range(gaps + 1)}
    coarse = [it.reduce(4) for it in thumbnails]

    def apart(one: int, other: int) -> int:
        return max(ImageChops.difference(coarse[one], coarse[other]).tobytes())

    nearest = [min(apart(number, it) for it in chosen) for number in range(last + 1)]
    while len(chosen) < MOST_KEY_FRAMES and max(nearest) >= DIFFERENT:
        chosen.add(new := nearest.index(max(nearest)))
        nearest = [min(it, apart(number, new)) for number, it in enumerate(nearest)]
    return {n + 1: frame for n, frame in enumerate(pictures.frames(path)) if n in chosen}
