"""Exposure, clipping, contrast, colour cast and blur, from the pixels of one frame."""

import math
from bisect import bisect_left
from collections.abc import Collection, Iterator
from itertools import accumulate

from PIL import Image, ImageChops, ImageFilter, ImageStat

from forge.assets.audit.findings import Category, Finding
from forge.assets.lore.looks import Look

# Levels run from 0 to 255. benchmarks/auditor.py measures what these thresholds catch.
DARK_MEAN, DIM_MEAN, DIM_HIGHLIGHTS = 40, 60, 105
BRIGHT_MEAN, PALE_MEAN, PALE_SHADOWS = 222, 195, 140
CLIPPED_HIGHLIGHTS, CLIPPED_SHADOWS = 0.30, 0.40
BLANK_RANGE, FLAT_RANGE = 1, 64
TINT, TINT_EVERYWHERE = 60, 20
WEAK_TINT, TINTED_WHITES, OPPOSITE_TINT = 45, 75, -30
SOFT_EDGES = 0.19


def photometric(frame: Image.Image, allowed: Collection[Look] = ()) -> list[Finding]:
    return [
        Finding(category=Category.PHOTOMETRIC, fault=fault, report=report, confidence=confidence)
        for fault, report, confidence in _faults(frame, allowed)
    ]


def _faults(frame: Image.Image, allowed: Collection[Look]) -> Iterator[tuple[str, str, float]]:
    luma = frame.convert("L")
    counts = luma.histogram()
    mean = ImageStat.Stat(counts).mean[0]
    shadows, highlights = _percentile(counts, 0.01), _percentile(counts, 0.99)
    blown, crushed = sum(counts[252:]) / sum(counts), sum(counts[:4]) / sum(counts)
    dark = mean < DARK_MEAN or (mean < DIM_MEAN and highlights < DIM_HIGHLIGHTS)
    bright = mean > BRIGHT_MEAN or (mean > PALE_MEAN and shadows > PALE_SHADOWS)
    level = f"mean brightness is {mean:.0f} of 255"
    used = [level for level, count in enumerate(counts) if count]

    # Only the first fault of tone is named: the others follow from it, and so would a blur.
    toned = False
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
    elif highlights - shadows < FLAT_RANGE and not (dark or bright or Look.FLAT in allowed):
        report = f"Contrast is low: 98% of the tones lie from {shadows} to {highlights} of 255."
        yield "low-contrast", report, 0.85
    else:
        toned = True

    if Look.TINTED not in allowed and (cast := _cast(frame)):
        yield "colour-cast", cast, 0.75
    if Look.SOFT not in allowed and (toned or not (dark or bright)):
        fine, coarse = _detail(luma, 1), _detail(luma, 4)
        # With next to no tones, as in an allowed night scene, there are no edges to measure.
        measurable = coarse >= 12 or (toned and highlights - shadows >= FLAT_RANGE)
        if measurable and (sharpness := max(0, fine - 1) / max(1, coarse)) < SOFT_EDGES:
            report = f"The picture is blurred: sharpness is {sharpness:.3f}, under {SOFT_EDGES}."
            yield "blur", report, 0.85


def _detail(luma: Image.Image, radius: int) -> int:
    """What a blur of this radius takes from the strongest edges; a soft backdrop is no matter."""
    lost = ImageChops.difference(luma, luma.filter(ImageFilter.GaussianBlur(radius)))
    return _percentile(lost.histogram(), 0.999)


def _cast(frame: Image.Image) -> str | None:
    """A forest is green on average too. A cast also tints the whites, or spares no part."""
    small = frame.resize((48, 48), Image.Resampling.BOX)
    means = ImageStat.Stat(small).mean
    tint = max(means) - min(means)
    if tint < WEAK_TINT:
        return None
    toward = [mean - sum(means) / 3 for mean in means]
    data, length = small.tobytes(), math.hypot(*toward)
    leanings = sorted(
        (red * toward[0] + green * toward[1] + blue * toward[2]) / length
        for red, green, blue in zip(data[::3], data[1::3], data[2::3], strict=True)
    )
    least = leanings[len(leanings) // 50]
    # The whites of two eyes are enough to show that the light is neutral.
    whites = [_percentile(band.histogram(), 0.998) for band in frame.split()]
    everywhere = tint >= TINT and least >= TINT_EVERYWHERE
    if not (everywhere or (max(whites) - min(whites) >= TINTED_WHITES and least > OPPOSITE_TINT)):
        return None
    strongest = max(range(3), key=lambda band: abs(toward[band]))
    hues = ("red", "green", "blue") if toward[strongest] > 0 else ("cyan", "magenta", "yellow")
    levels = ", ".join(f"{mean:.0f}" for mean in means)
    return f"There is a {hues[strongest]} colour cast: red, green and blue average {levels}."


def _percentile(counts: list[int], share: float) -> int:
    return bisect_left(list(accumulate(counts)), share * sum(counts))
