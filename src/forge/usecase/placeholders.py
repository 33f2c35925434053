"""`{port}`, `{url:stock}` and their kin, in commands and environments."""

import re
from collections.abc import Collection, Iterable, Mapping

from forge.errors import BadInput
from forge.usecase.messages import suggest

# `${name}` belongs to a shell, and `{{name}}` is the way to write `{name}` itself.
PLACEHOLDER = re.compile(r"\{(\{[a-z_]+(?::[\w.-]+)?\})\}|(?<!\$)\{([a-z_]+(?::[\w.-]+)?)\}")


def used(texts: Iterable[str]) -> set[str]:
    return {found[2] for text in texts for found in PLACEHOLDER.finditer(text) if found[2]}


def check(where: str, texts: Iterable[str], known: Collection[str]) -> None:
    for name in sorted(used(texts) - set(known)):
        raise BadInput(
            f"{where}: {{{name}}} is no placeholder here. {suggest(name, known)} "
            f"For the text itself, write {{{{{name}}}}}."
        )


def fill(text: str, values: Mapping[str, str]) -> str:
    return PLACEHOLDER.sub(lambda found: found[1] or values[found[2]], text)
