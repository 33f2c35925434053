"""How a model call can go wrong, in words that are safe to store."""

from forge.errors import CannotJudge, ForgeError
from forge.masking import Masker


class ModelOutage(CannotJudge):
    """The provider gave no answer: unreachable, slow, overloaded, or out of quota."""


class KeyRefused(ModelOutage):
    """The provider turned the key down, so asking again will not help."""


class BadAnswer(ForgeError):
    """The provider is up, but its answer is of no use: refused, empty, cut off or malformed."""


def mask(text: str, *keys: str) -> str:
    """`text` without these keys, the configured ones, or anything shaped like one."""
    return Masker.of_model_keys(*keys)(text, "[key]")
