"""One way in which a revision departs from the good one, and how two plain values differ."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, NamedTuple

LONGEST_SHOWN, MOST_TOLD = 80, 20
DEEPEST = 40
# A key that is a value itself, such as an id or a date.
VALUE_AS_KEY = re.compile(r"(?!v\d+$)[^ >]*\d{2}[^ >]*")
WORD = re.compile(r"\w+|[^\w\s]")
# This many more in one place of a page are rows of data, and no new label.
MORE_ROWS = 3
# A page's texts, by where they stand.
Texts = Mapping[str, list[str]]


class Kind(NamedTuple):
    """What noise is known by. Where two good runs differ in a kind, a fix may too."""

    # A route, a link or a table.
    where: str
    what: str
    place: str = ""


@dataclass(frozen=True)
class Difference:
    kind: Kind
    # In a user's words.
    text: str
    # Which request it showed in. None where it may show in another the next time.
    case: object = None
    # When it showed. 0 where it holds whatever state the service is in.
    step: float = 0
    # Of rows or calls, where a sound run may do the same to fewer.
    count: int = 1


def told(found: Sequence[Difference]) -> tuple[str, ...]:
    """One case of each kind, with each route or table once before any comes again."""
    first = {it.kind: it for it in reversed(found)}
    kinds = list(dict.fromkeys(it.kind for it in found))
    leading = {kind.where: kind for kind in reversed(kinds)}.values()
    ordered = sorted(kinds, key=lambda kind: kind not in leading)
    return tuple(dict.fromkeys(first[kind].text for kind in ordered))[:MOST_TOLD]


class Mismatch(NamedTuple):
    place: str
    what: str
    good: Any
    fix: Any

    def __str__(self) -> str:
        place = self.place or "the answer"
        if self.what == "gone":
            return f"{place} is gone; the good revision gives {shown(self.good)}"
        if self.what == "lacks":
            instead = f", and has {shown(self.fix)}" if self.fix else ""
            return f"the page lacks {shown(self.good)} (in {place}){instead}"
        if self.what == "adds":
            return f"the page has more, such as {shown(self.good)} (in {place})"
        if self.what == "order":
            return f"{place} is in another order"
        if self.what == "length":
            own, other = (self.good, self.fix), "lacks"
            if len(self.fix) > len(self.good):
                own, other = (self.fix, self.good), "has"
            odd = next((f", and {other} {shown(it)}" for it in own[0] if it not in own[1]), "")
            return f"{place} has {len(self.fix)} items, not {len(self.good)}{odd}"
        fix, good = _where_they_differ(self.fix, self.good)
        return f"{place} is {shown(fix)}, where the good revision gives {shown(good)}"


def shown(value: Any) -> str:
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    text = json.dumps(value, ensure_ascii=False, default=repr)
    return text if len(text) <= LONGEST_SHOWN else f"{text[:LONGEST_SHOWN]}…"


def _where_they_differ(*values: Any) -> Sequence[Any]:
    both = zip(*values, strict=False) if all(isinstance(it, str) for it in values) else ()
    alike = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], both))
    start = alike - LONGEST_SHOWN // 4
    return [f"…{it[start:]}" for it in values] if alike > LONGEST_SHOWN // 2 else values


def mismatches(good: Any, fix: Any, place: str = "", depth: int = 0) -> Iterator[Mismatch]:
    """A fix may add to an object, and reorder a list as far as no field of it was sorted."""
    if type(good) is type(fix) and good == fix:
        return
    if isinstance(good, dict) and isinstance(fix, dict) and depth < DEEPEST:
        for key, value in good.items():
            inner = f"{place}.{VALUE_AS_KEY.sub('*', str(key))}".lstrip(".")
            if key in fix:
                yield from mismatches(value, fix[key], inner, depth + 1)
            elif value is not None:
                yield Mismatch(inner, "gone", value, None)
    elif isinstance(good, list) and isinstance(fix, list) and depth < DEEPEST:
        if len(good) != len(fix):
            yield Mismatch(place, "length", good, fix)
            return
        aligned = _aligned(good, fix)
        if aligned != fix and (keys := _sorted_by(good)) and not keys & _sorted_by(fix):
            yield Mismatch(place, "order", good, fix)
        for ours, theirs in zip(good, aligned, strict=True):
            yield from mismatches(ours, theirs, f"{place}[]", depth + 1)
    elif good != fix or isinstance(good, bool) != isinstance(fix, bool):
        yield Mismatch(place, "null" if None in (good, fix) else "value", good, fix)


def page_mismatches(good: Texts, fix: Texts) -> Iterator[Mismatch]:
    """By what a reader sees, whatever the markup. A fix may add a little to a page."""
    lost, gained = _unmatched(good, fix), _unmatched(fix, good)
    for own, other, what in ((lost, gained, "lacks"), (gained, lost, "adds")):
        words = {word for texts in other.values() for it in texts for word in WORD.findall(it)}
        for place, texts in own.items():
            # An icon or a bullet by itself is markup.
            worded = (it for it in texts if re.search(r"\w", it))
            odd = [it for it in worded if not words.issuperset(WORD.findall(it))]
            more = len(fix.get(place, ())) - len(good.get(place, ()))
            if odd and (what == "lacks" or (place in good and more >= MORE_ROWS)):
                instead = gained.get(place) if what == "lacks" else None
                yield Mismatch(place, what, odd[0], instead[0] if instead else None)


def _unmatched(own: Texts, other: Texts) -> Texts:
    left, found = Counter(it for texts in other.values() for it in texts), dict[str, list[str]]()
    # Those in the same place first, so that what is left over stays in its own.
    for place, texts in own.items():
        found[place] = list((Counter(texts) - Counter(other.get(place, ()))).elements())
        left -= Counter(texts) - Counter(found[place])
    return {place: [it for it in texts if not left[it]] for place, texts in found.items()}


def _columns(items: Sequence[Any]) -> dict[str, list[Any]]:
    """The fields in which every item has a plain value. Plain items are a field with no name."""
    rows = [it if isinstance(it, dict) else {"": it} for it in items]
    columns = {key: [row.get(key) for row in rows] for key in rows[0]}
    return {key: own for key, own in columns.items() if all(map(_is_plain, own))}


def _aligned(good: list[Any], fix: list[Any]) -> list[Any]:
    """The fix's items in the good revision's order, where a field tells which is which."""
    theirs = _columns(fix)
    for key, own in _columns(good).items():
        if len(set(own)) == len(own) and set(own) == set(theirs.get(key, ())):
            by_key = dict(zip(theirs[key], fix, strict=True))
            return [by_key[it] for it in own]
    return fix


def _sorted_by(items: list[Any]) -> set[tuple[str, bool]]:
    found = set()
    for key, own in _columns(items).items():
        if len(set(own)) > 1 and len({isinstance(it, str) for it in own}) == 1:
            found |= {(key, down) for down in (False, True) if own == sorted(own, reverse=down)}
    return found


def _is_plain(value: Any) -> bool:
    return isinstance(value, str | int | float)
