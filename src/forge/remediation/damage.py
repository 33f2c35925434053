"""One stored item that cannot be read stops no other. It is named, and it is never deleted."""

import logging
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from forge.errors import BadInput

K = TypeVar("K")
T = TypeVar("T")


@lru_cache(maxsize=10_000)
def pass_over(problem: str) -> None:
    """Say so once, however often a long-running process comes across it."""
    shown = "".join(it if it.isprintable() else "\ufffd" for it in problem[:1000])
    logging.getLogger("forge").warning("warning: passed over: %s", shown)


def read_each(
    keys: Iterable[K], read: Callable[[K], T], unreadable: list[str] | None = None
) -> Iterator[T]:
    """What `read` does not refuse. Refusals go to `unreadable`, or else to standard error."""
    for key in keys:
        try:
            yield read(key)
        except BadInput as error:
            (pass_over if unreadable is None else unreadable.append)(str(error))


def first_fault(error: ValidationError) -> str:
    first = error.errors(include_url=False, include_input=False)[0]
    return ": ".join(filter(None, [".".join(map(str, first["loc"]))[:200], first["msg"]]))


def set_aside(path: Path) -> Path:
    """Free a name, and keep what had it as NAME.~1~, as `cp --backup=numbered` does."""
    names = (path.with_name(f"{path.name}.~{number}~") for number in count(1))
    return path.rename(next(it for it in names if not it.exists() and not it.is_symlink()))
