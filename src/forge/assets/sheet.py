"""The contact sheet: every attempt at every shot, on one page that needs no network."""

import difflib
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from PIL import Image

from forge import pages
from forge.assets import pictures
from forge.assets.attempts import ShotResult, Status
from forge.assets.handover import ENDINGS, TIERS
from forge.store import write_atomic

SHEET = "contact-sheet.html"
PREVIEW_SIDE = 480
MOST_STRIP_FRAMES = 12


def write_sheet(results: Sequence[ShotResult], out: Path, *, example: bool = False) -> None:
    def link(path: Path | str) -> str:
        return quote(Path(path).relative_to(out).as_posix())

    images = (attempt.image for result in results for attempt in result.attempts if attempt.image)
    order = (Status.NEEDS_HUMAN_REVIEW, Status.REMEDIATED, Status.PASSED)
    page = pages.render(
        "assets/contact-sheet.html",
        name=out.name,
        example=example,
        results=sorted(results, key=lambda result: order.index(result.status)),
        counts=Counter(result.status.value for result in results),
        unchecked=Counter(category for result in results for category in result.unchecked),
        previews={image: link(made) for image in images if (made := preview_of(Path(image)))},
        link=link,
        changes=_changes,
        tiers=TIERS,
        endings=ENDINGS,
    )
    write_atomic(out / SHEET, page)


def preview_of(image: Path) -> Path | None:
    """A small JPEG; for a sequence, with a strip of its frames below, where flicker shows."""
    preview = image.with_name(f"{image.stem}.preview.jpg")
    if preview.exists():
        return preview
    try:
        frames = pictures.load(image)
    except pictures.Unreadable:
        return None
    picture = frames.samples[1]
    picture.thumbnail((PREVIEW_SIDE, PREVIEW_SIDE))
    if (count := len(frames.thumbnails)) > 1:
        shown = min(count, MOST_STRIP_FRAMES)
        side = -(-picture.width // shown)
        height = max(1, min(side, picture.height // 4))
        for place in range(shown):
            thumbnail = frames.thumbnails[place * (count - 1) // (shown - 1)]
            tile = thumbnail.resize((side, height), Image.Resampling.BICUBIC)
            picture.paste(tile, (place * side, picture.height - height))
    write_atomic(preview, pictures.encoded(picture, "JPEG"))
    return preview


def _changes(original: str, prompt: str) -> list[tuple[bool, str]]:
    """`prompt` in pieces, each with whether it is new."""
    old, new = (re.findall(r"[\w'-]+\s*|.\s*", text, re.DOTALL) for text in (original, prompt))
    matcher = difflib.SequenceMatcher(None, [w.strip() for w in old], [w.strip() for w in new])
    steps = matcher.get_opcodes()
    return [
        (tag != "equal", "".join(new[start:end])) for tag, _, _, start, end in steps if end > start
    ]
