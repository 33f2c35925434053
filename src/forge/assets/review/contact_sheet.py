"""The contact sheet: every attempt at every shot, on one page that needs no network."""

import os
import shlex
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from PIL import Image

from forge import pages
from forge.assets import pictures
from forge.assets.attempts import ShotResult, Status
from forge.assets.audit.likeness import ALIKE
from forge.assets.review.handover import ENDINGS, changes, title_of
from forge.remediation import ReviewQueue
from forge.remediation.folders import home_of
from forge.store import read_json, write_atomic

PREVIEW_SIDE = 480
# A pass whose likeness is this far under the character's median is worth a look.
FAR_BELOW = 0.15
MOST_STRIP_FRAMES, STRIP_SIDE = 12, 40


def contact_sheet(results: Sequence[ShotResult], out: Path, queue: ReviewQueue) -> str:
    def link(path: Path | str) -> str:
        return quote(os.path.relpath(path, out))

    images = (image for result in results for image in result.images)
    order = (Status.NEEDS_HUMAN_REVIEW, Status.REMEDIATED, Status.PASSED)
    compared = sorted({name for it in results for name in it.likeness})
    cast = {
        name: sorted(
            (it for it in results if name in it.likeness), key=lambda it: it.likeness[name]
        )
        for name in compared
    }
    return pages.render(
        "assets/contact-sheet.html",
        name=out.name,
        example=(batch := out / "batch.json").exists() and read_json(batch).get("example"),
        forge=f"FORGE_HOME={shlex.quote(str(home_of(queue.folder)))} forge",
        results=sorted(
            results, key=lambda result: (bool(result.decision), order.index(result.status))
        ),
        counts=Counter(result.state for result in results),
        unchecked=Counter(category for result in results for category in result.unchecked),
        previews={image: link(made) for image in images if (made := preview_of(Path(image)))},
        cast=cast,
        references={
            name: dict.fromkeys(path for it in shots for path in it.references.get(name, ()))
            for name, shots in cast.items()
        },
        alike=ALIKE,
        far=FAR_BELOW,
        link=link,
        changes=changes,
        title_of=title_of,
        endings=ENDINGS,
    )


def preview_of(image: Path) -> Path | None:
    """A small JPEG; for a sequence, with a strip of its frames below, where flicker shows."""
    preview = image.with_name(f"{image.stem}.preview.jpg")
    if os.path.lexists(preview):
        return preview if preview.is_file() else None
    try:
        picture = pictures.first_frame(image)
        strip = [
            it.resize((STRIP_SIDE,) * 2, Image.Resampling.BOX) for it in pictures.frames(image)
        ]
    except pictures.Unreadable:
        return None
    picture.thumbnail((PREVIEW_SIDE, PREVIEW_SIDE))
    if (shown := min(len(strip), MOST_STRIP_FRAMES)) > 1:
        side = -(-picture.width // shown)
        height = max(1, min(side, picture.height // 4))
        for place in range(shown):
            tile = strip[place * (len(strip) - 1) // (shown - 1)].resize((side, height))
            picture.paste(tile, (place * side, picture.height - height))
    write_atomic(preview, pictures.encoded(picture, "JPEG"))
    return preview
