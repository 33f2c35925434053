"""Lore in JSON."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from forge.assets.lore.model import PROSE, TIMELINE, Entity, Kind, kind_named, plain_key


def from_json(value: Any, kind: Kind | None) -> Iterator[Entity]:
    """Entities in a list, each with its name, or in an object, by name; grouped by kind or not."""
    if isinstance(value, list):
        for item in value:
            keys = {plain_key(key) for key in item} if isinstance(item, Mapping) else set()
            if keys & {"eyes", "hair", "outfit"} and not isinstance(_name(item), str):
                yield Entity.of("", kind, pairs_in(item))
            else:
                yield from from_json(item, kind)
        return
    if not isinstance(value, Mapping):
        return
    fields = {plain_key(key): item for key, item in value.items()}
    has_groups = any(kind_named(k) and isinstance(v, Mapping | list) for k, v in fields.items())
    if isinstance(fields.get("name"), str) and (kind or not has_groups):
        stated = kind_named(str(fields.get("type") or fields.get("kind") or ""))
        yield Entity.of(fields["name"], stated or kind, pairs_in(value))
        return
    for key, item in value.items():
        group = None if kind else kind_named(key)
        if group is Kind.STYLE or (not kind and plain_key(key).startswith("allow")):
            yield Entity.of("Style", Kind.STYLE, pairs_in({key: item}))
        elif not kind and plain_key(key) == TIMELINE:
            yield Entity.of("Timeline", Kind.THING, pairs_in({key: item}))
        elif group or isinstance(item, list):
            yield from from_json(item, group or kind)
        elif isinstance(item, Mapping):
            yield Entity.of(str(item.get("name") or key), kind, pairs_in(item))
        elif kind and isinstance(item, str):
            yield Entity.of(key, kind, [(PROSE, item)])


def _name(item: Mapping[str, Any]) -> object:
    return next((value for key, value in item.items() if plain_key(key) == "name"), None)


def pairs_in(traits: Mapping[str, Any], parent: str = "") -> Iterator[tuple[str, str]]:
    """Nested JSON as flat traits. {"hair": {"colour": "red"}} is the hair's."""
    for key, value in traits.items():
        name = parent if parent and re.fullmatch("colou?r|length|style|texture", key) else key
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, Mapping):
                yield from pairs_in(item, name)
            elif item is not None:
                yield name, str(item).lower() if isinstance(item, bool) else str(item)
