"""Try the configured models, for `forge doctor`."""

import io
import time
from typing import NamedTuple

from forge.errors import BadInput, ForgeError
from forge.model.client import ModelClient
from forge.model.failures import BadAnswer
from forge.model.messages import Message, Tool
from forge.model.settings import ModelSettings, language_model, vision_model

TRIAL_SECONDS = 60
CLOCK = Tool("clock", "Get the time.", {"type": "object", "properties": {}})


class Trial(NamedTuple):
    name: str
    ok: bool
    detail: str


def try_models() -> list[Trial]:
    """One line for each configured model, after a few small calls to it. Never raises."""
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
    said = f"{settings.name} at {settings.url}{shown} answered {answer!r} in {took:.1f} s"
    if sees:
        return said
    # A model that cannot call tools still serves the ladder for images, and the judge.
    try:
        return f"{said}, and {try_tool_call(client)}"
    except ForgeError as error:
        return f"{said}. It cannot be an agent: {error}"


def try_tool_call(client: ModelClient) -> str:
    """A call and its result, since some servers refuse only the second request."""
    messages = [Message("user", "Use the tool to get the time, and then tell me the time.")]
    said = client.chat(messages, [CLOCK], seconds=TRIAL_SECONDS).message
    if not said.tool_calls:
        raise BadAnswer("asked to call a tool, it called none.")
    results = [Message("tool", "12:00", tool_call_id=call.id) for call in said.tool_calls]
    client.chat([*messages, said, *results], [CLOCK], seconds=TRIAL_SECONDS)
    changed = client.reasoning_effort != client.settings.reasoning_effort
    return "called a tool" + " (which its server allows only with reasoning off)" * changed


def _red_square() -> bytes:
    from PIL import Image

    file = io.BytesIO()
    Image.new("RGB", (64, 64), "red").save(file, "PNG")
    return file.getvalue()
