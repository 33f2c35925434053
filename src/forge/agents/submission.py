"""What a responder hands in."""

from collections.abc import Sequence
from dataclasses import dataclass

from forge.errors import BadInput

MOST_NAMED = 20


@dataclass(frozen=True)
class Submission:
    tree: str
    note: str = ""
    rca: str = ""
    # What .gitignore kept out of the tree.
    left_out: Sequence[str] = ()
    cause: str | None = None
    where: Sequence[str] = ()
    escalate: bool = False
    false_alarm: bool = False
    # A patch is deployed even where it changes nothing.
    always_deploy: bool = False

    def __post_init__(self) -> None:
        if self.escalate and self.false_alarm:
            raise BadInput("Either escalate, or call it a false alarm.")

    @property
    def mends(self) -> bool:
        return not (self.escalate or self.false_alarm)

    @property
    def left_out_notice(self) -> str:
        return (
            f"Left out, because .gitignore names them: {some_of(self.left_out)}"
            if self.left_out
            else ""
        )


def some_of(names: Sequence[str]) -> str:
    return ", ".join([*names[:MOST_NAMED], *["..."] * (len(names) > MOST_NAMED)])
