"""What the same requests leave in two revisions' tables, whether or not an answer shows it."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from forge.behaviour.difference import Difference, Kind, shown
from forge.behaviour.stored import BOOKKEEPING, Reading

# Ids are the database's to choose. A sound fix may reword prose, and add to a document.
REFERENCE, OWN_WORDS = re.compile(r"(^|_)(id|ID)$|Id$"), re.compile(r"^[\[{]|\w [A-Za-z]")
# Such as a hash's method and cost.
SCHEME = re.compile(r"\$\w+\$[\w=,]{1,12}\$|[a-z][\w:]{2,40}\$")
SHORTEST_SECRET, MANY_FILLED = 16, 8


@dataclass(frozen=True)
class Written:
    # By table and column: the values in its new and changed rows.
    values: Mapping[tuple[str, str], list[Any]]

    @classmethod
    def between(cls, before: Reading, after: Reading) -> "Written":
        values: dict[tuple[str, str], list[Any]] = {}
        for name, new in after.tables.items():
            old = before.tables.get(name)
            if new.key and new.whole and old and old != new and not BOOKKEEPING.search(name):
                known = set(old.rows)
                columns = zip(*(it for it in new.rows if it not in known), strict=True)
                own = zip(new.columns, columns, strict=False)
                values |= {(name, at): list(it) for at, it in own if not REFERENCE.search(at)}
        return cls(values)

    def is_ahead_of(self, fix: "Written") -> bool:
        """Whether the fix has the same rows, with values in them still to be filled in."""
        both = ((ours, fix.values.get(at, [])) for at, ours in self.values.items())
        return any(len(a) == len(b) and a.count(None) < b.count(None) for a, b in both)

    def differences(self, fix: "Written", when: str, step: float) -> Iterator[Difference]:
        for (table, column), ours in self.values.items():
            theirs = fix.values.get((table, column), [])
            said, given = f"{table}: after the same requests, {column}", set(theirs)
            if given == {None} and (filled := len(ours) - ours.count(None)) >= MANY_FILLED:
                text = f"{said} is never set, and in the good revision it is in {filled} rows"
                yield Difference(Kind(table, f"unset {when}", column), text, step=step)
            if len(theirs) != len(ours):
                continue
            plain = [it for it in ours if it is not None and not OWN_WORDS.search(str(it))]
            other = next(
                iter(sorted(given - set(ours), key=repr)), None if None in given else theirs[0]
            )
            if lost := [it for it in plain if it not in given]:
                text = f"{said} holds {shown(other)}, and in the good revision {shown(lost[0])}"
                yield Difference(Kind(table, f"written {when}", column), text, step=step)
            if form := _lost_form(plain, [it for it in theirs if it is not None]):
                text = f"{said} holds {shown(other)}, and in the good revision always {form}"
                yield Difference(Kind(table, f"form {when}", column), text, step=step)


def _lost_form(ours: list[Any], theirs: list[Any]) -> str | None:
    """What random values, such as hashes and tokens, all had in common and now never have."""
    if len(set(ours)) < 2 or not theirs or not all(isinstance(it, str) for it in (*ours, *theirs)):
        return None
    (scheme, *others) = {found[0] if (found := SCHEME.match(it)) else "" for it in ours}
    if not others and not any(it.startswith(scheme) for it in theirs):
        return f"begins with {shown(scheme)}"
    (length, *lengths) = set(map(len, ours))
    if not lengths and length >= SHORTEST_SECRET and all(2 * len(it) <= length for it in theirs):
        return f"has {length} characters"
    return None
