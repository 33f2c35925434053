"""Read lore from Markdown as writers keep it, or from JSON."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from markdown_it import MarkdownIt

from forge.assets.lore.facts import facts_of
from forge.assets.lore.model import PROSE, Entity, Kind, Lore, kind_named, plain_key
from forge.errors import BadInput
from forge.store import read_json, read_text

MOST_BYTES = 2 * 2**20
PAIR = re.compile(r"([^\W\d][\w '/-]{0,40}?)\s*(?:[:\uff1a=]|\s[-\u2013\u2014]\s)\s*(.*)")
EXAMPLE = "Write a heading such as `## Character: Mara`, then lines such as `- **Eyes:** green`."


def load_lore(path: Path | str) -> Lore:
    path = Path(path)
    if path.is_file() and path.stat().st_size > MOST_BYTES:
        raise BadInput(f"{path} is over {MOST_BYTES // 2**20} MB. Keep only what can be seen.")
    text = read_text(path)
    if path.suffix.lower() == ".json" or re.match(r"\s*(\{\s*\"|\[\s*\{)", text):
        entities = list(_from_json(read_json(path), None))
        if nameless := next((entity for entity in entities if not entity.name), None):
            said = ", ".join(f"{key}: {text}" for key, text in nameless.traits)[:80]
            raise BadInput(f'{path}: the {nameless.kind} with "{said}" has no name. Give it one.')
    else:
        entities = _from_markdown(text)
    lore = Lore(_merged(entities))
    keyed = any(key != PROSE for entity in lore.entities for key, _ in entity.traits)
    if not keyed and not any(e.kind is not Kind.THING or facts_of(e) for e in lore.entities):
        raise BadInput(f"{path} describes no character, place or style. {EXAMPLE}")
    for entity in lore.entities:
        _require_agreement(entity, path)
    return lore


def _merged(entities: list[Entity]) -> tuple[Entity, ...]:
    """A name that heads two sections is one entity."""
    found: dict[tuple[str, Kind], Entity] = {}
    for entity in entities:
        if entity.traits:
            key = entity.name.lower(), entity.kind
            earlier = found[key].traits if key in found else ()
            found[key] = Entity(entity.name, entity.kind, earlier + entity.traits)
    return tuple(found.values())


def _require_agreement(entity: Entity, path: Path) -> None:
    colours = [f for f in facts_of(entity) if f.noun == "eyes" and "colour" in f.qualities]
    for fact in colours[1:]:
        if not fact.qualities["colour"].families & colours[0].qualities["colour"].families:
            raise BadInput(
                f"{path} gives {entity.name} both {colours[0].wording} and {fact.wording}. "
                "Keep one, and put a change for one shot in that shot's overrides."
            )


@dataclass
class _Section:
    level: int
    name: str
    kind: Kind | None
    is_group: bool = False  # "## Characters", whose subsections are the characters
    traits: list[tuple[str, str]] = field(default_factory=list)


def _from_markdown(text: str) -> list[Entity]:
    sections = [_Section(0, "", None, is_group=True)]
    above = sections[:]
    for level, line in _lines(text):
        pair = PAIR.fullmatch(line)
        declared = kind_named(pair[1]) if pair and pair[2] else None
        if not level and pair and plain_key(pair[1]) == "character" and len(pair[2].split()) < 4:
            level = 7  # A bold line that stands in for a heading.
        if not level:
            _add_line(above[-1].traits, line, pair)
            continue
        above = [section for section in above if section.level < level]
        parent, kind = above[-1], kind_named(line)
        if pair and declared:
            section = _Section(level, pair[2], declared)
            if declared is Kind.STYLE:
                section.traits.append(("style", pair[2]))
        elif parent.kind and not parent.is_group:  # "### Appearance", under a character
            section = _Section(level, "", parent.kind, traits=parent.traits)
            above.append(section)
            if plain_key(line) in {"outfit", "eyes", "hair"}:
                section.traits.append((line, ""))
            continue
        elif not kind and parent.name and plain_key(line) in {"appearance", "physical traits"}:
            above.append(_Section(level, "", None, traits=parent.traits))
            continue
        else:
            inherited = parent.kind if parent.kind is not Kind.STYLE else None
            section = _Section(level, line, kind or inherited, is_group=kind is not None)
        sections.append(section)
        above.append(section)
    return [entity for section in sections if (entity := _entity(section))]


def _entity(section: _Section) -> Entity | None:
    if section.is_group and section.kind not in (None, Kind.STYLE):
        return None
    entity = Entity.of(section.name, section.kind, section.traits)
    if section.kind is None and section.level <= 1 and entity.kind is Kind.THING:
        # Under the title, "Lighting: low-key" speaks for the whole work; a blurb does not.
        rules = [(key, value) for key, value in entity.traits if kind_named(key) is Kind.STYLE]
        return Entity.of("Style", Kind.STYLE, rules)
    return entity if entity.name else None


def _add_line(traits: list[tuple[str, str]], line: str, pair: re.Match[str] | None) -> None:
    if pair and len(pair[1].split()) <= 4:
        traits.append((pair[1], pair[2]))
    elif traits and not traits[-1][1]:  # The items of a list under "Outfit:".
        traits.insert(-1, (traits[-1][0], line))
    else:
        traits.append((PROSE, line))


def _lines(text: str) -> Iterator[tuple[int, str]]:
    """Each line without its markup, with its heading level or 0. A table row becomes a pair."""
    text = re.sub(r"\A---\n.*?\n---\n|<!--.*?-->", "", text, flags=re.DOTALL)
    text = re.sub(r"(?m)^[ \t\xa0]*(#+)(?=[^#\s])", r"\1 ", text.replace("\xa0", " "))
    text = re.sub(r"(?m)^[ \t]+(?=[-*+#])", "", re.sub(r"(?m)^\s*[\u2022\u2013]", "-", text))
    text = re.sub(r"(?m)^([-*+] +\*\*[^*:\n]+)\*\* +(?=\w)", r"\1:** ", text)
    level, cells = 0, None
    for token in MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(text):
        if token.type in ("heading_open", "heading_close"):
            level = int(token.tag[1]) if token.nesting > 0 else 0
        elif token.type == "tr_open":
            cells = list[str]()
        elif token.type == "tr_close" and cells is not None:
            yield 0, f"{cells[0].rstrip(':')}: {', '.join(cells[1:])}"
            cells = None
        elif token.type == "inline":
            plain, struck = "", 0
            for child in token.children or ():
                struck += child.nesting if child.tag == "s" else 0
                if child.type.endswith("break"):
                    plain += "\n"
                elif child.type in ("text", "code_inline") and not struck:
                    plain += child.content.replace("**", "")
            if cells is not None:
                cells.append(plain.strip())
            else:
                yield from ((level, line.strip()) for line in plain.split("\n") if line.strip())


def _from_json(value: Any, kind: Kind | None) -> Iterator[Entity]:
    """Entities in a list, each with its name, or in an object, by name; grouped by kind or not."""
    if isinstance(value, list):
        for item in value:
            keys = {plain_key(key) for key in item} if isinstance(item, Mapping) else set()
            if keys & {"eyes", "hair", "outfit"} and not isinstance(_name(item), str):
                yield Entity.of("", kind, pairs_in(item))
            else:
                yield from _from_json(item, kind)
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
        elif group or isinstance(item, list):
            yield from _from_json(item, group or kind)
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
