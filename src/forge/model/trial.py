"""Try the configured models, for `forge doctor`."""

import io
import time
from typing import NamedTuple

from forge.errors import BadInput, ForgeError
from forge.model.client import ModelClient
from forge.model.settings import ModelSettings, language_model, vision_model

TRIAL_SECONDS = 60


class Trial(NamedTuple):
    name: str
    ok: bool
    detail: str


def try_models() -> list[Trial]:
    """One line for each configured model, after one small call to it. Never raises."""
    trials = []
    for name, configured in (("model", language_model), ("vision model", vision_model)):
        try:
            if settings := configured():
                trials.append(Trial(name, True, _try(settings, sees=configured is vision_model)))
        except ForgeError as error:
            # A broken forge.toml is one problem, not one for each model.
            if not (isinstance(error, BadInput) and any(t.detail == str(error) for t in trials)):
                trials.append(Trial(name, False, str(error)))
    return trials


def _try(settings: ModelSettings, *, sees: bool) -> str:
    client = ModelClient(settings)
    started = time.monotonic()
    if sees:
        question, images = "What colour is this picture? Answer briefly.", [_red_square()]
    else:
        question, images = "Reply with the one word: ready", []
    answer = " ".join(client.ask(question, images=images, seconds=TRIAL_SECONDS).split())[:60]
    shown = ", shown a red square," if sees else ""
    took = time.monotonic() - started
    return f"{settings.name} at {settings.url}{shown} answered {answer!r} in {took:.1f} s"


def _red_square() -> bytes:
    from PIL import Image

    file = io.BytesIO()
    Image.new("RGB", (64, 64), "red").save(file, "PNG")
    return file.getvalue()
