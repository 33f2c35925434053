"""What the tests of assets share: pictures, a renderer that keeps notes, and stand-in models."""

import base64
import io
import json
import math
from functools import cache
from pathlib import Path

from PIL import Image, ImageColor

from forge.assets import ExampleRenderer
from forge.assets.renderers.sketch import PAINTS, draw

SAMPLES = Path(__file__).parent / "samples"
LORE = SAMPLES / "lore.md"
MARA = "Mara with green eyes and red hair, in a yellow coat"
TOBIN = "Tobin with brown eyes and black hair, in a blue jacket"
RUN = ("assets", "run", "shots.json", "--lore", LORE, "--out", "out")
DRAWN = (*RUN, "--example-renderer")
# Where the example renderer paints each thing, as shares of the width and the height.
SPOTS = {"eyes": (0.44, 0.40), "hair": (0.5, 0.14), "coat": (0.3, 0.92)}


@cache
def portrait(prompt=MARA):
    return draw(prompt, 1)[0]


def saved(path, *frames):
    first, *rest = frames or [portrait()]
    first.save(path, **({"save_all": True, "append_images": rest} if rest else {}))
    return path


def colour_of(thing, picture):
    x, y = SPOTS[thing]
    pixel = picture.convert("RGB").getpixel((int(x * picture.width), int(y * picture.height)))
    return min(PAINTS, key=lambda name: math.dist(ImageColor.getrgb(PAINTS[name]), pixel))


def looking(request):
    """A stand-in vision model that answers from the pixels that it is sent."""
    url = request.body["messages"][-1]["content"][0]["image_url"]["url"]
    picture = Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))
    if "How many" in request.text:
        return (
            "Five." if "fingers" in request.text else "Two." if "arms" in request.text else "One."
        )
    if "on the head" in request.text:
        return "Nothing."
    if "length" in request.text:
        return f"Long, {colour_of('hair', picture)} hair."
    thing = next((thing for thing in SPOTS if thing in request.text), "coat")
    return f"{colour_of(thing, picture).capitalize()}."


def adding(phrase, cause="The light is not pinned down."):
    """A stand-in language model whose fix is the original prompt and a phrase."""

    def answer(request):
        original = request.text.splitlines()[0].removeprefix("Original prompt: ")
        return json.dumps({"root_cause": cause, "fix_prompt": f"{original}, {phrase}"})

    return answer


class Recording(ExampleRenderer):
    """Keeps its jobs. `before(job)` may raise, or give another job to draw."""

    def __init__(self, before=lambda job: None):
        self.jobs, self.before = [], before

    def dispatch_shots(self, shots):
        self.jobs += shots
        return super().dispatch_shots([self.before(job) or job for job in shots])

    @property
    def prompts(self):
        return [job.prompt for job in self.jobs]


def tiers(result):
    return [attempt.tier for attempt in result.attempts]


def shots(**prompts):
    rows = [{"shot_id": name, "prompt": prompt} for name, prompt in prompts.items()]
    Path("shots.json").write_text(json.dumps(rows))
