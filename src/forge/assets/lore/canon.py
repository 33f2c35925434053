"""What must hold in one shot: the lore of those who are in it, with the shot's overrides."""

import difflib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from forge.assets.lore import vocabulary as words
from forge.assets.lore.facts import condition_of, counts_of, facts_of, read_trait
from forge.assets.lore.json_lore import pairs_in
from forge.assets.lore.looks import Look, looks_in
from forge.assets.lore.model import PROSE, Entity, Fact, Kind, Lore, plain_key
from forge.assets.lore.prompts import PromptReader, Reading
from forge.assets.lore.story import RELATION, Moment
from forge.assets.pictures import FRAME_SUFFIXES
from forge.errors import BadInput
from forge.remediation.names import stable_id

SIDE = re.compile(r"[^,.;]*?\bon the (left|right)(?=\W*(?:[,.;]|$)| (?:and|in|with)\b)", re.I)
DISTANT = re.compile(
    r"(?i)\b(?:(?:wide|long|establishing|aerial) (?:shot|view)|from (?:behind|afar)|silhouett"
    r"|in the distance|(?:back|rear) view)|^\w+: (?:extreme )?(?:wide|long|e?[wl]s)$"
)
REFERENCE = re.compile(r"references?(?: \w+)?")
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
    expected: tuple[str, ...] = ()  # Those of the cast who must be in the picture.
    reader: PromptReader | None = field(default=None, compare=False)
    references: Mapping[str, tuple[Path, ...]] = field(default_factory=dict, hash=False)
    # Those whom an override or the story has made unlike their references.
    altered: tuple[str, ...] = ()
    distant: bool = False  # The shot asks for a view in which no one need be recognisable.
    sides: Mapping[str, str] = field(default_factory=dict, hash=False)  # where the prompt puts them

    @property
    def settled(self) -> list[Fact]:
        return [it for it in self.facts if not it.maybe]

    @property
    def looks(self) -> dict[str, str]:
        """For each who must be recognisable, a digest that is the same wherever they look so."""
        return {
            name: stable_id("", sorted(str(it) for it in self.facts if it.owner == name))
            for name in self.expected
            if not self.distant
        }

    def reading(self, prompt: str) -> Reading | None:
        """A model's, where there is one and the prompt needs it."""
        return self.reader.read(self.lore, prompt, self.cast) if self.reader else None


def canon_for(
    lore: Lore,
    prompt: str | None,
    characters: Sequence[str] = (),
    overrides: Mapping[str, Any] | None = None,
    columns: Mapping[str, Any] | None = None,
    reader: PromptReader | None = None,
) -> Canon:
    overrides, columns = dict(overrides or {}), dict(columns or {})
    columns |= {"when": overrides.pop("when")} if "when" in overrides else {}
    listed = [(name, _lookup(lore, name)) for name in characters]
    strangers = [name for name, entity in listed if entity is None and lore.entities]
    found = lore.find_names(text := f"{prompt or ''}\n{columns.get('location', '')}")
    shown = [entity for _, entity in listed if entity]
    present = list(dict.fromkeys([*shown, *(entity for *_, entity in found)]))
    names = [it.name for it in present if it.kind is Kind.CHARACTER]
    moment = Moment(columns, lore.timeline, text, None)
    if (
        reading := reader.read(lore, prompt, names) if reader and prompt else None
    ) and reading.usable:
        shown += filter(None, map(lore.named, reading.present))
        present = list(dict.fromkeys([*present, *shown]))
        moment = replace(moment, read=reading.conditions)
    else:
        # "Mara's cabin" need not show her.
        shown += (it for _, end, it in found if text[end : end + 1] not in "'\u2019")
    anyone = not (prompt or characters)
    if anyone:
        present += lore.of_kind(Kind.CHARACTER)
    changes = _changes(lore, present, overrides)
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
    facts = {e.name: _overridden(e, moment, changes.get(e.name, [])) for e in present}
    pictured = {it.name: references_of(it, lore.folder, moment) for it in cast}
    # What the shot asks for is no fault. A fix cannot ask for more: it is held to this canon.
    asked = [
        *text.split(","),
        *(f"{k}: {it}" for k, it in columns.items() if LOOK_KEYS.fullmatch(plain_key(k))),
    ]
    unsure = dict.fromkeys(it.when for each in facts.values() for it in each if it.maybe)
    notes = [f"{name} is not in the lore, and was not checked." for name in strangers]
    notes += (
        f'The shot does not say if it is "{it}", so what changes then was not checked.'
        for it in filter(None, unsure)
    )
    return Canon(
        lore,
        cast=tuple(entity.name for entity in cast),
        facts=tuple(fact for each in facts.values() for fact in each),
        counts=tuple(sorted(counts.items())),
        allowed=looks_in(
            "\n".join([*asked, *(it for e in scenery + cast for it in look_lines(e))])
        ),
        style=tuple(
            text
            for entity in scenery
            for key, text in entity.traits
            if re.fullmatch(r"(\w+ )?(style|look|palette|lighting|mood)", key)
        ),
        anyone=anyone and len(cast) > 1,
        notes=tuple(notes),
        expected=tuple(entity.name for entity in cast if entity in shown),
        reader=reader,
        distant=any(map(DISTANT.search, [text, *(f"{k}: {it}" for k, it in columns.items())])),
        sides={
            it.name: side[1].lower()
            for _, end, it in found
            if (side := SIDE.match(text, end)) and not lore.find_names(side[0])
        },
        references={name: tuple(it) for name, it in pictured.items() if it},
        altered=tuple(
            name
            for name, shown in pictured.items()
            if name in changes
            or (any(it.when and not it.forbidden for it in facts[name]) and not any(shown.values()))
        ),
    )


def references_of(entity: Entity, folder: Path, moment: Moment | None = None) -> dict[Path, str]:
    """Its pictures, each with its condition. At a moment, the latest of those that hold then."""
    found: dict[Path, str] = {}
    for key, text in entity.traits if entity.kind is Kind.CHARACTER else ():
        name, when = condition_of(key)
        files = (Path(it.strip().replace("\\", "/")) for it in re.split("[,;]", text))
        if REFERENCE.fullmatch(name) and not (when and moment and not moment.holds(when)):
            found |= {folder / it: when for it in files if it.suffix.lower() in FRAME_SUFFIXES}
    if not moment:
        return found
    latest = max(filter(None, found.values()), key=moment.order, default="")
    return {path: when for path, when in found.items() if when == latest}


def _lookup(lore: Lore, name: str) -> Entity | None:
    """An extra may be missing from the lore, but a slip of the finger must not skip the checks."""
    entity = lore.named(name)
    if not entity and (close := difflib.get_close_matches(name.lower(), lore.names, 1, 0.75)):
        meant = lore.named(close[0])
        raise BadInput(f"The lore has no {name}. Did you mean {meant.name if meant else close[0]}?")
    return entity


def look_lines(entity: Entity) -> list[str]:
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


def _at(moment: Moment, entity: Entity) -> list[Fact]:
    """A fact that holds just now takes the place of what it changes, and keeps the rest."""
    every = facts_of(entity)
    facts = [it for it in every if not it.when]
    for special in sorted((it for it in every if it.when), key=lambda it: moment.order(it.when)):
        same = [it for it in facts if it.noun == special.noun and it.when != special.when]
        if (holds := moment.holds(special.when)) is False:
            # A scar that comes with episode 4 is a fault in episode 3.
            alone = sum(it.noun == special.noun for it in every) == 1 and not special.forbidden
            if alone and special.noun in words.MARKS and RELATION.search(special.when):
                facts.append(Fact(entity.name, special.trait, special.noun, special.noun, {}, True))
            continue
        if same and special.noun in ("hair", "eyes") and not special.forbidden:
            kept = {
                key: value
                for key, value in same[0].qualities.items()
                if not special.bald
                and all(
                    key in it.qualities and it.agrees(key, value) and not it.bald for it in same
                )
            }
            values = {**kept, **special.qualities}
            said = [values[it].wording for it in ("length", "texture", "colour") if it in values]
            special = replace(special, qualities=values, wording=" ".join([*said, special.noun]))
        if special.garment:
            same += (
                it
                for it in facts
                if it.when != special.when and (it.garment or it.trait == "outfit")
            )
        facts = [
            replace(it, maybe=True) if it in same else it
            for it in facts
            if not (holds and it in same)
        ]
        facts.append(replace(special, maybe=not holds))
    return facts


def _overridden(entity: Entity, moment: Moment, changes: Sequence[tuple[str, str]]) -> list[Fact]:
    keys = {plain_key(key) for key, _ in changes}
    new = [f for key, text in changes for f in read_trait(entity.name, plain_key(key), text)]
    nouns = {fact.noun for fact in new} | {words.family(key) for key in keys}
    new_garment = "outfit" in keys or any(noun in words.GARMENTS for noun in nouns)

    def stands(fact: Fact) -> bool:
        undressed = new_garment and (fact.garment or fact.noun == "clothes")
        return not (fact.trait in keys or fact.noun in nouns or undressed)

    return [*filter(stands, _at(moment, entity)), *new]
