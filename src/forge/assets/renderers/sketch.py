"""An example, not an image model: it draws one cartoon portrait from the words of a prompt.

It has the habits of a real model. What the prompt leaves out it makes up from the seed, a cellar
comes out too dark and a sprint smeared unless the prompt says otherwise, and a storm flickers.
"""

import random
import re

from PIL import Image, ImageDraw, ImageEnhance, ImageFilter

SIDE = 512
OVERSAMPLING = 2
PAINTS = {
    "red": "#c62828",
    "orange": "#ef7d1a",
    "yellow": "#f2cd2e",
    "blonde": "#e9cf78",
    "green": "#1fa347",
    "blue": "#1f66e0",
    "purple": "#7d3cb5",
    "pink": "#f08cb4",
    "brown": "#74451f",
    "black": "#1b1b1f",
    "grey": "#8d9096",
    "white": "#f1f1ee",
}
BACKDROPS = {  # words, then sky, ground and the shapes between them
    "forest|wood|garden": ("#d5e6d2", "#6c8a55", "#3f6b46"),
    "cellar|cave|crypt": ("#8b8178", "#5d554e", "#6f665e"),
    "desert|dune|market": ("#dce9f2", "#dcbf88", "#b98f5c"),
    "storm": ("#aab3bd", "#55697a", "#76818d"),
    "": ("#d3e5f2", "#5f93b3", "#94a3ad"),
}
SKIN, INK = "#f0c5a3", "#2b211d"


def draw(prompt: str, seed: int) -> list[Image.Image]:
    """One frame, or six for a storm."""
    words, rng = prompt.lower(), random.Random(seed)

    def says(pattern: str) -> bool:
        return bool(re.search(pattern, words))

    def paint(things: str, *otherwise: str) -> str:
        asked = re.search(rf"\b({'|'.join(PAINTS)})\b(?: \w+)?[ -](?:{things})", words)
        return PAINTS[asked[1] if asked else rng.choice(otherwise)]

    picture = Image.new("RGB", (SIDE * OVERSAMPLING,) * 2)
    _backdrop(picture, next(paints for key, paints in BACKDROPS.items() if says(key)), rng)
    _portrait(
        picture,
        eyes=paint("eye", "brown", "blue", "green"),
        hair=paint("hair", "brown", "black", "blonde"),
        coat=paint("coat|jacket|cloak|dress|gown", "grey", "purple", "blue"),
    )
    picture = picture.reduce(OVERSAMPLING)
    if says("cellar|cave|crypt|eclipse") and (says("eclipse") or not says("well-lit|bright")):
        picture = ImageEnhance.Brightness(picture).enhance(0.13)
    if says("sprint|running") and not says("sharp"):
        picture = picture.filter(ImageFilter.GaussianBlur(5))
    if not says("storm"):
        return [picture]
    flashes = (1, 1.02, 1.04, 1.02, 1, 0.98) if says("steady") else (1, 1.02, 0.5, 1, 1.4, 0.98)
    return [ImageEnhance.Brightness(picture).enhance(flash) for flash in flashes]


def _at(*percents: float) -> list[float]:
    return [percent * SIDE * OVERSAMPLING / 100 for percent in percents]


def _backdrop(picture: Image.Image, paints: tuple[str, str, str], rng: random.Random) -> None:
    sky, ground, shapes = paints
    pen = ImageDraw.Draw(picture)
    pen.rectangle(_at(0, 0, 100, 100), sky)
    for left in range(-10, 100, 14):
        pen.polygon(
            _at(left, 66, left + rng.uniform(7, 15), rng.uniform(28, 52), left + 24, 66), shapes
        )
    pen.rectangle(_at(0, 66, 100, 100), ground)


def _portrait(picture: Image.Image, *, eyes: str, hair: str, coat: str) -> None:
    pen = ImageDraw.Draw(picture)
    pen.rounded_rectangle(_at(23, 7, 77, 76), _at(26)[0], hair)
    pen.ellipse(_at(14, 72, 86, 135), coat, INK, 4)
    pen.polygon(_at(44, 60, 56, 60, 57, 74, 50, 82, 43, 74), SKIN)
    pen.line(_at(43, 74, 38, 81, 50, 92, 62, 81, 57, 74), INK, 4)
    pen.line(_at(50, 82, 50, 100), INK, 4)
    pen.ellipse(_at(29, 15, 71, 68), SKIN)
    pen.chord(_at(27, 10, 73, 46), 180, 360, hair)
    for x in (41, 59):
        pen.ellipse(_at(x - 6.5, 35, x + 6.5, 45), "white", INK, 4)
        pen.ellipse(_at(x - 4.4, 35.6, x + 4.4, 44.4), eyes)
        pen.ellipse(_at(x - 1.4, 38.6, x + 1.4, 41.4), INK)
        pen.arc(_at(x - 7, 31, x + 7, 39), 215, 325, INK, 7)
    pen.line(_at(50, 45, 48, 52, 51, 52), "#c48d69", 5)
    pen.arc(_at(42, 52, 58, 61), 25, 155, "#a8473f", 9)
