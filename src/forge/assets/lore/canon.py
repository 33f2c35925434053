"""What must hold in one shot: the lore of those who are in it, with the shot's overrides."""

import difflib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from forge.assets.lore import vocabulary as words
from forge.assets.lore.facts import Fact, counts_of, facts_of, read_trait
from forge.assets.lore.files import pairs_in
from forge.assets.lore.looks import Look, looks_in
from forge.assets.lore.model import PROSE, Entity, Kind, Lore, plain_key
from forge.errors import BadInput

LOOK_KEYS = re.compile(
    r".*(light|style|look|palette|mood|exposure|allow|atmosphere|weather|grade|tone|focus).*"
    r"|time( of day)?|dark|styli[sz]ed|contrast|photometric"
)


@dataclass(frozen=True)
class Canon:
    lore: Lore
    cast: tuple[str, ...] = ()
    facts: tuple[Fact, ...] = ()
    counts: tuple[tuple[str, int], ...] = ()  # the most limbs that anyone in the cast has
    allowed: frozenset[Look] = frozenset()
    style: tuple[str, ...] = ()
    anyone: bool = False  # No one was named, so the picture may be of any one of the cast.
    notes: tuple[str, ...] = ()


def canon_for(
    lore: Lore,
    prompt: str | None,
    characters: Sequence[str] = (),
    overrides: Mapping[str, Any] | None = None,
    location: str = "",
) -> Canon:
    listed = [(name, _lookup(lore, name)) for name in characters]
    strangers = [name for name, entity in listed if entity is None and lore.entities]
    named = [entity for *_, entity in lore.find_names(f"{prompt or ''}\n{location}")]
    present = list(dict.fromkeys([*(entity for _, entity in listed if entity), *named]))
    anyone = not (prompt or characters)
    if anyone:
        present += lore.of_kind(Kind.CHARACTER)
    changes = _changes(lore, present, overrides or {})
    present += [e for name in changes if (e := lore.named(name)) and e not in present]
    cast = [entity for entity in present if entity.kind is Kind.CHARACTER]
    present += lore.of_kind(Kind.STYLE)
    scenery = [
        *(e for e in present if e not in cast),
        Entity.of("", Kind.STYLE, changes.get("", ())),
    ]
    counts: dict[str, int] = {}
    for entity in cast:
        changed = Entity.of("", entity.kind, changes.get(entity.name, ()))
        for part, count in (counts_of(entity) | counts_of(changed)).items():
            counts[part] = max(count, counts.get(part, 0))
    return Canon(
        lore,
        cast=tuple(entity.name for entity in cast),
        facts=tuple(fact for e in present for fact in _overridden(e, changes.get(e.name, []))),
        counts=tuple(sorted(counts.items())),
        allowed=looks_in("\n".join(line for e in scenery + cast for line in _look_lines(e))),
        style=tuple(
            text
            for entity in scenery
            for key, text in entity.traits
            if re.fullmatch(r"(\w+ )?(style|look|palette|lighting|mood)", key)
        ),
        anyone=anyone and len(cast) > 1,
        notes=tuple(f"{name} is not in the lore, and was not checked." for name in strangers),
    )


def _lookup(lore: Lore, name: str) -> Entity | None:
    """An extra may be missing from the lore, but a slip of the finger must not skip the checks."""
    entity = lore.named(name)
    if not entity and (close := difflib.get_close_matches(name.lower(), lore.names, 1, 0.75)):
        meant = lore.named(close[0])
        raise BadInput(f"The lore has no {name}. Did you mean {meant.name if meant else close[0]}?")
    return entity


def _look_lines(entity: Entity) -> list[str]:
    """Dark hair allows no dark picture: only a line about the look of the scene counts."""
    keys = re.compile(r"lighting|allow.*") if entity.kind is Kind.CHARACTER else LOOK_KEYS
    lines = [
        f"{key}: {text}"
        for key, text in entity.traits
        if entity.kind is Kind.STYLE
        or keys.fullmatch(key)
        or (entity.kind is Kind.THING and key == PROSE)
    ]
    return [line for line in lines if not line.startswith(("name:", "title:"))]


def _changes(
    lore: Lore, present: Sequence[Entity], overrides: Mapping[str, Any]
) -> dict[str, list[tuple[str, str]]]:
    """The overridden traits by entity; under "", those that are about the look of the shot."""
    cast = [entity for entity in present if entity.kind is Kind.CHARACTER]
    changes: dict[str, list[tuple[str, str]]] = {}
    for key, value in overrides.items():
        name, dot, trait = key.rpartition(".")
        if dot:
            key, value = name, {trait: value}
        entity = _lookup(lore, key) if isinstance(value, Mapping) else lore.named(key)
        if entity:
            traits = value if isinstance(value, Mapping) else {"outfit": value}
            changes.setdefault(entity.name, []).extend(pairs_in(traits))
        elif LOOK_KEYS.fullmatch(plain_key(key)) and "hair" not in key.lower():
            changes.setdefault("", []).extend(pairs_in({key: value}))
        elif cast:
            owners = [e for e in cast if plain_key(key) in dict(e.traits)] or cast
            if len(owners) > 1:
                raise BadInput(
                    f"The override of {key} could be for {' or '.join(e.name for e in owners)}. "
                    f'Say whose it is: "{owners[0].name}.{key}".'
                )
            changes.setdefault(owners[0].name, []).extend(pairs_in({key: value}))
    return changes


def _overridden(entity: Entity, changes: Sequence[tuple[str, str]]) -> list[Fact]:
    keys = {plain_key(key) for key, _ in changes}
    new = [f for key, text in changes for f in read_trait(entity.name, plain_key(key), text)]
    nouns = {fact.noun for fact in new} | {min(words.NOUNS.get(key, {key})) for key in keys}
    new_garment = "outfit" in keys or any(noun in words.GARMENTS for noun in nouns)

    def stands(fact: Fact) -> bool:
        undressed = new_garment and (fact.noun in words.GARMENTS or fact.noun == "clothes")
        return not (fact.trait in keys or fact.noun in nouns or undressed)

    return [*filter(stands, facts_of(entity)), *new]
