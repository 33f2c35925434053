"""Exposure, clipping, contrast, colour cast and blur, from the pixels of one frame."""

from bisect import bisect_left
from collections.abc import Collection, Iterator
from itertools import accumulate

from PIL import Image, ImageChops, ImageFilter, ImageStat

from forge.assets.audit.findings import Category, Finding
from forge.assets.lore.looks import Look

# Levels run from 0 to 255. benchmarks/auditor.py measures what these thresholds catch.
DARK_MEAN, DIM_HIGHLIGHTS = 60, 105
BRIGHT_MEAN, PALE_SHADOWS = 195, 170
CLIPPED_HIGHLIGHTS, CLIPPED_SHADOWS = 0.30, 0.40
BLANK_RANGE, FLAT_RANGE = 1, 56
TINTED_BLACKS, TINTED_WHITES = 55, 45
SOFT_EDGES, LEAST_EDGES = 0.17, 6


def photometric(
    frame: Image.Image, allowed: Collection[Look] = ()
) -> tuple[list[Finding], float | None]:
    """Its faults, and its sharpness where that counts and can be measured."""
    faults = list(_faults_of_tone(frame, allowed))
    luma, sharpness = frame.convert("L"), None
    # With next to no tones, as in an allowed night scene, there are no edges to measure.
    exposed = not any(fault.endswith("exposed") for fault, *_ in faults)
    if Look.SOFT not in allowed and exposed and (edges := _detail(luma, 4)) >= LEAST_EDGES:
        sharpness = max(0, _detail(luma, 1) - 1) / edges
        if sharpness < SOFT_EDGES:
            report = f"The picture is blurred: sharpness is {sharpness:.3f}, under {SOFT_EDGES}."
            faults.append(("blur", report, 0.85))
    return [
        Finding(category=Category.PHOTOMETRIC, fault=fault, report=report, confidence=confidence)
        for fault, report, confidence in faults
    ], sharpness


def _faults_of_tone(
    frame: Image.Image, allowed: Collection[Look]
) -> Iterator[tuple[str, str, float]]:
    counts = frame.convert("L").histogram()
    mean = ImageStat.Stat(counts).mean[0]
    shadows, highlights = _percentile(counts, 0.01), _percentile(counts, 0.99)
    blown, crushed = sum(counts[252:]) / sum(counts), sum(counts[:4]) / sum(counts)
    # A low-key picture still has highlights, and a high-key one shadows.
    dark = mean < DARK_MEAN and highlights < DIM_HIGHLIGHTS
    bright = mean > BRIGHT_MEAN and (shadows > PALE_SHADOWS or blown > 2 * CLIPPED_HIGHLIGHTS)
    level = f"mean brightness is {mean:.0f} of 255"
    used = [level for level, count in enumerate(counts) if count]

    # Only the first fault of tone is named: the others follow from it.
    if dark and Look.DARK not in allowed:
        yield "underexposed", f"The picture is underexposed, too dark: {level}.", 0.95
    elif bright and Look.BRIGHT not in allowed:
        yield "overexposed", f"The picture is overexposed, too bright: {level}.", 0.9
    elif used[-1] - used[0] <= BLANK_RANGE:
        yield "blank", f"The picture is blank, one flat tone with no contrast: {level}.", 0.99
    elif blown > CLIPPED_HIGHLIGHTS and not {Look.BRIGHT, Look.HARSH} & {*allowed}:
        yield "clipped-highlights", f"Highlights are clipped: {blown:.0%} is pure white.", 0.85
    elif crushed > CLIPPED_SHADOWS and not {Look.DARK, Look.HARSH} & {*allowed}:
        yield "clipped-shadows", f"Shadows are clipped: {crushed:.0%} is pure black.", 0.85
    elif highlights - shadows < FLAT_RANGE and not (
        dark or bright or {Look.FLAT, Look.DARK} & {*allowed}
    ):
        report = f"Contrast is low: 98% of the tones lie from {shadows} to {highlights} of 255."
        yield "low-contrast", report, 0.85

    if Look.TINTED not in allowed and (cast := _cast(frame)):
        yield "colour-cast", cast, 0.75


def _detail(luma: Image.Image, radius: int) -> int:
    """What a blur of this radius takes from the strongest edges; a soft backdrop is no matter."""
    lost = ImageChops.difference(luma, luma.filter(ImageFilter.GaussianBlur(radius)))
    return _percentile(lost.histogram(), 0.999)


def _cast(frame: Image.Image) -> str | None:
    """A leaf fills the frame with green too. Only a cast tints both the blacks and the whites."""
    bands = [band.histogram() for band in frame.split()]
    blacks, whites = ([_percentile(it, share) for it in bands] for share in (0.002, 0.998))
    means = ImageStat.Stat(frame).mean
    most, least = means.index(max(means)), means.index(min(means))
    if blacks[most] - blacks[least] < TINTED_BLACKS or whites[most] - whites[least] < TINTED_WHITES:
        return None
    if sum(means) / 3 > sum(sorted(means)[::2]) / 2:
        hue = ("cyan", "magenta", "yellow")[least]
    else:
        hue = ("red", "green", "blue")[most]
    levels = ", ".join(f"{mean:.0f}" for mean in means)
    return f"There is a {hue} colour cast: red, green and blue average {levels}."


def _percentile(counts: list[int], share: float) -> int:
    return bisect_left(list(accumulate(counts)), share * sum(counts))
