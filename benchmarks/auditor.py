"""Count what the auditor catches, and how often it cries wolf. docs/assets.md has the figures.

.venv/bin/python benchmarks/auditor.py pixels PHOTO...   good photographs, then spoiled ones
.venv/bin/python benchmarks/auditor.py clips VIDEO...    good videos
.venv/bin/python benchmarks/auditor.py prompts           auditor_prompts.tsv
.venv/bin/python benchmarks/auditor.py bibles            bibles/, with FORGE_MODEL or with no model
.venv/bin/python benchmarks/auditor.py bibles recorded   the same, with a capable model's answers
.venv/bin/python benchmarks/auditor.py vision            needs FORGE_VISION_MODEL
"""

import csv
import json
import os
import random
import shutil
import sys
import tempfile
from collections import defaultdict
from itertools import groupby
from pathlib import Path

from PIL import Image, ImageChops, ImageDraw, ImageEnhance, ImageFilter

from forge.assets import Category, ContinuityAuditor, load_lore
from forge.assets.demo import LORE
from forge.assets.lore.canon import canon_for
from forge.assets.lore.model import Entity, Kind, Lore
from forge.assets.renderers.sketch import INK, SKIN, draw
from forge.errors import BadInput, CannotJudge
from forge.model import ModelClient, ModelSettings, vision_model

BIBLES = Path(__file__).with_name("bibles")
FRAMES = 12
PORTRAITS = 16
COLOURS = {
    "eyes": ["green", "blue", "brown"],
    "hair": ["red", "black", "blonde", "brown"],
    "coat": ["yellow", "blue", "purple", "green", "red"],
}


def lit(picture, gain):
    return ImageEnhance.Brightness(picture).enhance(gain)


def tinted(picture, colour, share):
    return Image.blend(picture, Image.new("RGB", picture.size, colour), share)


SPOILED = {
    "brightness x 0.2": lambda photo: lit(photo, 0.2),
    "brightness x 0.4": lambda photo: lit(photo, 0.4),
    "brightness x 4": lambda photo: lit(photo, 4),
    "brightness x 2": lambda photo: lit(photo, 2),
    "contrast x 0.25": lambda photo: ImageEnhance.Contrast(photo).enhance(0.25),
    "contrast x 0.5": lambda photo: ImageEnhance.Contrast(photo).enhance(0.5),
    "40% magenta": lambda photo: tinted(photo, "magenta", 0.4),
    "20% magenta": lambda photo: tinted(photo, "magenta", 0.2),
    "blue x 0.6": lambda photo: ImageChops.multiply(photo, Image.new("RGB", photo.size, "#ff9")),
    "blur of 4 px": lambda photo: photo.filter(ImageFilter.GaussianBlur(4)),
    "blur of 2 px": lambda photo: photo.filter(ImageFilter.GaussianBlur(2)),
}
SHOTS = {
    "good: a pan": lambda frame, n: frame,
    "one frame at x 0.6": lambda frame, n: lit(frame, 0.6 if n == 5 else 1),
    "every other frame at x 0.85": lambda frame, n: lit(frame, 0.85 if n % 2 else 1),
    "frames 5 to 8 blurred": lambda frame, n: frame.filter(
        ImageFilter.GaussianBlur(2 * (3 < n < 8))
    ),
    "a fade to x 0.5": lambda frame, n: lit(frame, 1 - 0.5 * n / (FRAMES - 1)),
    "a slide to 30% magenta": lambda frame, n: tinted(frame, "magenta", 0.3 * n / (FRAMES - 1)),
}


def pixels(scratch, files):
    auditor = ContinuityAuditor(vision=None)

    def judged(*frames):
        folder = Path(tempfile.mkdtemp(dir=scratch))
        for number, frame in enumerate(frames):
            frame.save(folder / f"{number}.bmp")
        return auditor.audit_asset(folder)

    for file in files:
        photo = Image.open(file)
        photo.thumbnail((768, 768))
        photo = photo.convert("RGB")
        audit = judged(photo)
        yield "good: as taken", not audit.is_consistent, f"{file}: {audit.mismatch_report}"
        if audit.is_consistent:  # Flagging a photograph that was flagged anyway is no hit.
            for name, spoil in SPOILED.items():
                yield name, not judged(spoil(photo)).is_consistent, file
        width, height = photo.size
        lefts = [width // 4 * n // (FRAMES - 1) for n in range(FRAMES)]
        pan = [photo.crop((left, 0, left + width * 3 // 4, height)).reduce(2) for left in lefts]
        for name, change in SHOTS.items():
            audit = judged(*(change(frame, n) for n, frame in enumerate(pan)))
            yield name, audit.error_category is Category.TEMPORAL, file


def clips(scratch, files):
    for file in files:
        audit = ContinuityAuditor(vision=None).audit_asset(file)
        yield "good: as filmed", not audit.is_consistent, f"{file}: {audit.mismatch_report}"


def prompts(scratch, _):
    (scratch / "lore.md").write_text(LORE)
    auditor = ContinuityAuditor(load_lore(scratch / "lore.md"), vision=None)
    with Path(__file__).with_name("auditor_prompts.tsv").open() as file:
        for label, prompt in csv.reader(file, delimiter="\t"):
            yield label, not auditor.audit_asset(None, prompt).is_consistent, prompt


class Recorded:
    """Gives the answers in bibles/answers.json."""

    settings = ModelSettings("recorded", "http://127.0.0.1")

    def __init__(self, bible):
        self.bible, self.answers = bible, json.loads((BIBLES / "answers.json").read_text())

    def ask_json(self, instructions, question, *keys):
        if "entities" in keys:
            return self.answers["bibles"][self.bible]
        return self.answers["prompts"][json.loads(question)["prompt"]]


def bibles(scratch, how):
    rows = [line.split("\t") for line in (BIBLES / "shots.tsv").read_text().splitlines()]
    for bible, shots in groupby(rows, lambda row: row[0]):
        model = {"model": Recorded(bible)} if how else {}
        try:
            lore = shutil.copy(BIBLES / f"{bible}.md", scratch)
            auditor = ContinuityAuditor(lore, vision=None, **model)
        except BadInput as error:
            print(error, file=sys.stderr)
            auditor = None
        for _, label, prompt in shots:
            audit = auditor and auditor.audit_asset(None, prompt)
            yield label, audit and not audit.is_consistent, prompt
            if audit and (fix := audit.remediation_prompt):
                print(f"fixed: {prompt} -> {fix}", file=sys.stderr)
            if label == "good":
                yield "good: prompt changed", bool(audit and audit.remediation_prompt), prompt


class Remembering(ModelClient):
    """No question depends on the lore's colours, so a picture's answers serve every lore."""

    def __init__(self, settings):
        super().__init__(settings)
        self.answers = {}

    def ask(self, question, *, images=(), seconds=None):
        if (key := (question, *images)) not in self.answers:
            self.answers[key] = super().ask(question, images=images, seconds=seconds)
            print(f"  {question} {self.answers[key]}", file=sys.stderr)
        return self.answers[key]


def hand(fingers, backdrop):
    picture = Image.new("RGB", (512, 512), backdrop)
    pen = ImageDraw.Draw(picture)
    for number in range(fingers):
        tip = complex(256, 330) - 230j * 1j ** (1.3 * (number / (fingers - 1) - 0.5))
        for colour, width in ((INK, 44), (SKIN, 36)):
            pen.line((256, 330, tip.real, tip.imag), colour, width)
            pen.circle((tip.real, tip.imag), width / 2, colour)
    pen.rectangle((206, 380, 306, 512), SKIN, INK, 4)
    pen.ellipse((166, 240, 346, 430), SKIN)
    return picture


def vision(scratch, _):
    model = Remembering(vision_model() or sys.exit("Set FORGE_VISION_MODEL and FORGE_MODEL_URL."))
    rng, file = random.Random(2), scratch / "picture.png"

    def flagged(traits, category):
        lore = Lore((Entity.of("Mara", Kind.CHARACTER, traits.items()),))
        try:
            seen = ContinuityAuditor(lore, vision=model).inspect(file, "", canon_for(lore, "Mara"))
        except CannotJudge:
            return None
        if any(finding.category is category for finding in seen.findings):
            return True
        return None if category in seen.unchecked else False

    for seed in range(PORTRAITS):
        drawn = {trait: rng.choice(colours) for trait, colours in COLOURS.items()}
        prompt = ", ".join(f"{colour} {trait}" for trait, colour in drawn.items())
        draw(prompt, seed)[0].save(file)
        yield "good: colours", flagged(drawn, Category.SEMANTIC), prompt
        yield "good: limbs of a portrait", flagged(drawn, Category.ANATOMICAL), prompt
        for trait, colours in COLOURS.items():
            other = rng.choice([colour for colour in colours if colour != drawn[trait]])
            caught = flagged({trait: other}, Category.SEMANTIC)
            yield f"wrong {trait}", caught, f"{prompt}; the lore has {other}"
    for fingers in (5, 6, 7):
        for backdrop in ("#7d8fa3", "#8f9a86"):
            hand(fingers, backdrop).save(file)
            name = "good: five fingers" if fingers == 5 else "six or seven fingers"
            seen = ContinuityAuditor(vision=model).inspect(file, "", canon_for(Lore(), "A hand"))
            yield name, any("Advice" in it for it in seen.notes), f"{fingers} fingers"


def main():
    parts = {
        "pixels": pixels,
        "clips": clips,
        "prompts": prompts,
        "bibles": bibles,
        "vision": vision,
    }
    if not sys.argv[1:] or sys.argv[1] not in parts:
        sys.exit(__doc__)
    outcomes = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["FORGE_HOME"] = scratch
        for name, flagged, detail in parts[sys.argv[1]](Path(scratch), sys.argv[2:]):
            outcomes[name].append(flagged)
            if flagged is name.startswith("good"):
                print(f"{'false alarm' if flagged else 'miss'}, {name}: {detail}", file=sys.stderr)
    for name, found in outcomes.items():
        unjudged = f", {found.count(None)} not judged" if None in found else ""
        print(f"{name:<32} {found.count(True)} of {len(found)} flagged{unjudged}")


if __name__ == "__main__":
    main()
