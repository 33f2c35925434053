"""What several right answers to one request have in common, for load.py's `compare`."""

import json
import re
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import Any

from forge.authoring.traffic.privacy import names_a_secret
from forge.masking import MARK, Masker

MOST_ITEMS, MOST_FRAGMENTS, LONGEST_FRAGMENT = 20, 20, 300
# Of a list's items, to tell them apart by.
MOST_FIELDS = 100
KINDS = {str: "text", int: "number", float: "number", bool: "boolean", list: "list", dict: "object"}
TIME = re.compile(r"(?i)\d\s*(sec|min|hour|hr|day)\w*\b|\bago\b|just now")
Place = tuple[str, ...]


def tells_the_time(value: object) -> bool:
    """The same in every replay, and another an hour or a day later."""
    if isinstance(value, int | float):
        return any(abs(value / unit - time.time()) < 2 * 86400 for unit in (1, 1e3, 1e6, 1e9))
    days = (date.today() + timedelta(days=it) for it in (-1, 0, 1))
    forms = (
        f"{day:{it}}"
        for day in days
        for it in ("%Y-%m-%d", "%d %b %Y", "%b %d %Y", "%m/%d/%Y", "%d.%m.%Y")
    )
    return isinstance(value, str) and (bool(TIME.search(value)) or any(it in value for it in forms))


@dataclass
class JsonMerger:
    """For one route. A field that differs for one of its requests may do so for any."""

    is_secret: Callable[[str], bool]
    varying: set[Place] = field(default_factory=set)

    def merge(self, values: Sequence[Any], place: Place = ()) -> Any:
        first, kinds = values[0], {KINDS.get(type(it), "null") for it in values}
        if kinds == {"object"} and not any(key.startswith("$") for key in first):
            shared = [
                key for key in first if all(key in it for it in values) and not self.is_secret(key)
            ]
            return {
                key: self.merge([it[key] for it in values], (*place, key)) for key in shared
            } or ({"$any": "object"} if any(values) else {})
        if kinds == {"list"}:
            return self._lists(values, place)
        fleeting = tells_the_time(first) or (
            isinstance(first, str)
            and (any(map(names_a_secret, place[-2:])) or self.is_secret(first))
        )
        fleeting |= any("uptime" in key.lower() for key in place)
        if fleeting or any(it != first for it in values) or len(kinds) > 1:
            self.varying.add(place)
        if place in self.varying or kinds == {"object"}:
            return {"$any": kinds.pop() if len(kinds) == 1 and first is not None else None}
        return first

    def _lists(self, lists: Sequence[list[Any]], place: Place) -> Any:
        each, unordered = (*place, "[]"), (*place, "[order]")
        if len(set(map(len, lists))) > 1:
            self.varying.add(place)
        shortest = min(map(len, lists))
        length = {"$least" if place in self.varying else "$length": shortest}
        if place in self.varying:
            # It grew at its end, if at all, so what it began with must stay.
            sound = all(it[:shortest] == lists[0][:shortest] for it in lists)
            starts = self._items(lists, each) if sound else []
            return {"$least": shortest if sound else min(shortest, 1), "$starts": starts}
        if _reordered(lists):
            self.varying.add(unordered)
        if unordered in self.varying:
            identity = _identity(lists)
            return length | {
                "$holds": self._items([sorted(it, key=identity) for it in lists], each)
            }
        items = self._items(lists, each)
        return items if shortest <= MOST_ITEMS else length | {"$starts": items}

    def _items(self, lists: Sequence[list[Any]], place: Place) -> list[Any]:
        return [self.merge(it, place) for it in list(zip(*lists, strict=False))[:MOST_ITEMS]]


def _identity(lists: Sequence[list[Any]]) -> Callable[[Any], str]:
    """What tells an item from the others: all of it, or the fields whose values every list has."""
    if not all(isinstance(item, dict) for it in lists for item in it):
        return lambda item: json.dumps(item, sort_keys=True)
    keys = list(dict.fromkeys(key for item in lists[0] for key in item))[:MOST_FIELDS]
    stable = sorted(
        key for key in keys if len({_bag(item.get(key) for item in it) for it in lists}) == 1
    )
    return lambda item: json.dumps([item.get(key) for key in stable], sort_keys=True)


def _bag(values: Iterator[Any]) -> tuple[str, ...]:
    return tuple(sorted(json.dumps(it, sort_keys=True) for it in values))


def _reordered(lists: Sequence[list[Any]]) -> bool:
    identity = _identity(lists)
    orders = {tuple(map(identity, it)) for it in lists}
    return len(orders) > 1 and len({tuple(sorted(it)) for it in orders}) == 1


def shared_fragments(texts: Sequence[str], is_secret: Callable[[str], bool]) -> list[str]:
    """The lines and tags that all have. Failing those, the words."""
    # While they are whole, since a secret may be known only by what stands around it.
    masked = [Masker()(it) for it in dict.fromkeys(texts)]
    for between in (r"\n|(?<=>)\s*+(?=<)", r"[\s<>=,;\"']+"):
        first, *others = (dict.fromkeys(map(str.strip, re.split(between, it))) for it in masked)
        shared = (it for it in first if it and all(it in other for other in others))
        if found := [
            it[:LONGEST_FRAGMENT]
            for it in shared
            if not (MARK in it or tells_the_time(it) or is_secret(it))
        ]:
            return found
    return []


def most_telling(fragments: Sequence[str], pages_with: Counter[str]) -> list[str]:
    """Those that the fewest other pages have."""
    return sorted(fragments, key=pages_with.__getitem__)[:MOST_FRAGMENTS]
