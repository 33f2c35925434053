"""Flicker and drift across the frames of a shot. Movement alone is neither, nor is a cut."""

from collections.abc import Callable, Collection, Sequence
from itertools import pairwise, product

from PIL import Image, ImageChops, ImageOps, ImageStat

from forge.assets.audit.findings import Category, Finding
from forge.assets.lore.looks import Look

# In levels of 255, for brightness and then for colour.
FLICKER = {"brightness": 12, "colour": 12}
JUMP = {"brightness": 30, "colour": 22}
DRIFT = {"brightness": 30, "colour": 22}
# A camera move explains a drift if, with the frames lined up, under this share of it is left.
LEFT_BY_A_PAN = 0.3
# How far two frames of one scene may differ, with their tones evened out.
SAME_SCENE = 32
Relit = Callable[[int, int], bool]


def temporal(
    thumbnails: Sequence[Image.Image], spoiled: Collection[int], allowed: Collection[Look]
) -> list[Finding]:
    """`spoiled` are the frames, from 0, that have a fault of their own."""

    def relit(one: int, other: int) -> bool:
        """Whether it is the light that has changed, and not what is shown."""
        shapes = (ImageOps.equalize(thumbnails[it].convert("L")) for it in (one, other))
        return one in spoiled or other in spoiled or _least_difference(*shapes) < SAME_SCENE

    if len(thumbnails) < 2:
        return []
    tones = [_tone(thumbnail) for thumbnail in thumbnails]
    found: dict[str, str] = {}
    for column in zip(*tones, strict=True):
        aspect, levels = column[0][0], [level for _, level in column]
        if flicker := _flicker(aspect, levels, relit):
            found.setdefault("flicker", flicker)
        elif drift := _drift(aspect, levels, thumbnails, relit):
            found.setdefault("drift", drift)
    if "flicker" in found:  # Its clipped frames can move the colour too.
        found.pop("drift", None)
    permits = {"flicker": Look.FLICKER, "drift": Look.DRIFT}
    return [
        Finding(category=Category.TEMPORAL, fault=fault, report=report, confidence=0.85)
        for fault, report in found.items()
        if permits[fault] not in allowed
    ]


def _tone(thumbnail: Image.Image) -> list[tuple[str, float]]:
    """The brightness, then each channel's excess over it."""
    red, green, blue = ImageStat.Stat(thumbnail).mean
    brightness = 0.299 * red + 0.587 * green + 0.114 * blue
    return [("brightness", brightness), *(("colour", it - brightness) for it in (red, green, blue))]


def _flicker(aspect: str, levels: list[float], relit: Relit) -> str | None:
    """A step that is soon undone, or one great step in a shot that is otherwise calm."""
    steps = [after - before for before, after in pairwise(levels)]
    for index, step in enumerate(steps):
        undone = any(
            later * step < 0 and abs(later) >= FLICKER[aspect]
            for later in steps[index + 1 : index + 4]
        )
        sudden = abs(step) >= JUMP[aspect] and abs(step) > 0.6 * sum(map(abs, steps))
        if (undone and abs(step) >= FLICKER[aspect]) or (sudden and relit(index, index + 1)):
            jump = f"{aspect} jumps by {abs(step):.0f} of 255"
            return f"The shot flickers: {jump} at frame {index + 2} of {len(levels)}."
    return None


def _drift(
    aspect: str, levels: list[float], thumbnails: Sequence[Image.Image], relit: Relit
) -> str | None:
    furthest = max(range(len(levels)), key=lambda index: abs(levels[index] - levels[0]))
    if (moved := abs(levels[furthest] - levels[0])) < DRIFT[aspect] or not relit(0, furthest):
        return None
    if _least_difference(thumbnails[0], thumbnails[furthest]) < LEFT_BY_A_PAN * moved:
        return None
    return f"The shot drifts: {aspect} moves by {moved:.0f} of 255 by frame {furthest + 1}."


def _least_difference(first: Image.Image, later: Image.Image) -> float:
    """How far two frames differ, after the shift that matches half or more of them best."""
    side = first.width

    def window(x: int, y: int) -> tuple[int, int, int, int]:
        return max(0, x), max(0, y), side + min(0, x), side + min(0, y)

    differences = (
        ImageChops.difference(first.crop(window(x, y)), later.crop(window(-x, -y)))
        for x, y in product(range(-side // 2, side // 2 + 1), repeat=2)
        if (side - abs(x)) * (side - abs(y)) * 2 >= side * side
    )
    return min(max(ImageStat.Stat(difference).mean) for difference in differences)
