"""Count the misses and false alarms of the check of identity. docs/assets.md has the figures.

.venv/bin/python benchmarks/identity.py FOLDER [BACKDROPS]

FOLDER has a folder of pictures for each subject. Its first two are the references. Subjects whose
names differ only in a number, as dog2 and dog5, are of one kind. BACKDROPS is a folder of scenery.
"""

import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from PIL import Image, ImageOps

from forge.assets import pictures
from forge.assets.audit.likeness import ALIKE, Likeness, typical

REFERENCES = 2


def placed(picture, backdrop, share):
    """In a wide shot, at this share of its height."""
    scene, side = ImageOps.fit(backdrop, (768, 432)), int(432 * share)
    scene.paste(ImageOps.fit(picture, (side, side)), (440, 432 - side - 20))
    return scene


def beside(one, other):
    scene = Image.new("RGB", (768, 384))
    for left, picture in ((0, other), (384, one)):
        scene.paste(ImageOps.fit(picture, (384, 384)), (left, 0))
    return scene


def trials(likeness, subjects, backdrops):
    for number, (name, files) in enumerate(subjects.items()):
        references, shots = files[:REFERENCES], files[REFERENCES:]
        others = [it for it in subjects if it != name]
        stranger = subjects[others[number % len(others)]][-1]

        def flagged(picture, references=references):
            return likeness.score(picture, references) < ALIKE

        for shot in shots:
            yield "good: the same subject", flagged(pictures.first_frame(shot))
        for other in others:
            kin = other.rstrip("0123456789") == name.rstrip("0123456789")
            kind = "another of its kind" if kin else "another subject"
            yield kind, flagged(pictures.first_frame(subjects[other][-1]))
        if not shots:
            continue
        own = pictures.first_frame(shots[0])
        yield "good: beside another", flagged(beside(own, pictures.first_frame(stranger)))
        for share in (0.7, 0.35) if backdrops else ():
            backdrop = pictures.first_frame(backdrops[number % len(backdrops)])
            yield f"good: at {share:.0%} of a wide shot", flagged(placed(own, backdrop, share))
        # A batch with no reference: its shots, and one of someone else.
        anchors = typical(likeness, [*files, stranger])
        for shot in (*files, stranger):
            odd = flagged(pictures.first_frame(shot), [it for it in anchors if it != shot])
            yield "the odd one of a batch" if shot == stranger else "good: in such a batch", odd


def listed(folder):
    return pictures.frame_files(Path(folder))


def main():
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    subjects = {it.name: listed(it) for it in sorted(Path(sys.argv[1]).iterdir()) if it.is_dir()}
    outcomes = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        backdrops = listed(sys.argv[2]) if sys.argv[2:] else []
        for name, flagged in trials(Likeness(Path(scratch)), subjects, backdrops):
            outcomes[name].append(flagged)
    for name, found in sorted(outcomes.items()):
        print(f"{name:<32} {sum(found)} of {len(found)} flagged")


if __name__ == "__main__":
    main()
