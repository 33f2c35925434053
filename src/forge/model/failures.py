"""How a model call can go wrong, in words that are safe to store."""

import os
import re

from forge.errors import CannotJudge, ForgeError

KEY_VARIABLES = (
    "FORGE_MODEL_KEY",
    "FORGE_VISION_MODEL_KEY",
    "FORGE_IMAGES_KEY",
    "MOONSHOT_API_KEY",
)
# Local servers take placeholders such as "x" or "none"; masking those would mangle plain words.
SHORTEST_SECRET = 8
# Providers quote a refused key back, often in part, so its exact value is not enough to find it.
KEY_SHAPED = re.compile(r"(?<![\w-])[sa]k-[\w*-]{12,}")


class ModelOutage(CannotJudge):
    """The provider gave no answer: unreachable, slow, overloaded, or out of quota."""


class KeyRefused(ModelOutage):
    """The provider turned the key down, so asking again will not help."""


class BadAnswer(ForgeError):
    """The provider is up, but its answer is of no use: refused, empty, cut off or malformed."""


def mask(text: str, *keys: str) -> str:
    """`text` without these keys, the configured ones, or anything shaped like one."""
    known = {*keys, *(os.environ.get(name, "").strip() for name in KEY_VARIABLES)}
    for key in sorted(known, key=len, reverse=True):
        if len(key) >= SHORTEST_SECRET:
            text = text.replace(key, "[key]")
    return KEY_SHAPED.sub("[key]", text)
