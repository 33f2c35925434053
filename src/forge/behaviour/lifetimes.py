"""How long a revision keeps what it has read from other services, seen by moving its clock."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from forge.behaviour.difference import Difference, Kind

BRIEF, LASTING, DAY, MONTH = 12, 200, 86400, 30 * 86400
LATER = {
    0: "at once",
    BRIEF: "12 s later",
    LASTING: "200 s later",
    DAY: "a day later",
    MONTH: "a month later",
}


@dataclass(frozen=True)
class Lifetimes:
    """By a callee's route, while users make the same reads over and over."""

    # How far the clock was ahead when the route was first read again, if it ever was.
    until: Mapping[str, int] = field(default_factory=dict)
    # Those that only a restart made it read again, though its clock had moved.
    endless: frozenset[str] = frozenset()

    @property
    def renewed(self) -> set[str]:
        return {where for where, it in self.until.items() if it <= DAY}

    def differences(self, fix: "Lifetimes") -> Iterator[Difference]:
        for where in sorted(fix.endless & self.renewed):
            said = (
                f"{where}: the fix keeps the answer for over a month, and the good revision asks "
                f"again {LATER[self.until[where]]}"
            )
            yield Difference(Kind(where, "kept for ever"), said)
        for where, seconds in fix.until.items():
            if seconds == BRIEF and self.until.get(where, MONTH) > LASTING:
                said = (
                    f"{where}: the fix keeps the answer for at most {BRIEF} s, and the good "
                    f"revision for over {LASTING} s"
                )
                yield Difference(Kind(where, "kept too briefly"), said)
