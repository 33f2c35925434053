"""The headings, keyed lines and tables of lore in Markdown, as writers keep it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from urllib.parse import unquote

from markdown_it import MarkdownIt

from forge.assets.lore import vocabulary as words
from forge.assets.lore.facts import facts_of
from forge.assets.lore.model import (
    LONGEST_LINE,
    PROSE,
    TIMELINE,
    Entity,
    Kind,
    kind_named,
    plain_key,
)

PAIR = re.compile(
    r"([^\W\d][\w '/-]{0,40}?(?:\([^()]{1,80}\))?)\s*(?:[:\uff1a=]|\s[-\u2013\u2014]\s)\s*(.*)"
)
# Below any heading: a bold line or a table's row that stands in for one.
ROW = 7
MOST_SCENE_WORDS = 8
# Headings within a character's section.
PARTS = {"appearance", "physical traits", "description", "look", "looks"}
KEYS = {"outfit", "eyes", "hair", "never"}


@dataclass
class _Section:
    level: int
    name: str
    kind: Kind | None
    is_group: bool = False  # "## Characters", whose subsections are the characters
    traits: list[tuple[str, str]] = field(default_factory=list)


def from_markdown(text: str) -> tuple[list[Entity], list[tuple[str, str]]]:
    """The entities, and the lines that belong to none."""
    sections = [_Section(0, "", None, is_group=True)]
    above = sections[:]
    for level, line in _lines(text):
        pair = PAIR.fullmatch(line)
        declared = kind_named(pair[1]) if pair and pair[2] else None
        if not level and pair and plain_key(pair[1]) == "character" and len(pair[2].split()) < 4:
            level = ROW
        if not level and plain_key(above[-1].name) == TIMELINE:
            scene = pair[1] if pair else line
            if len(scene.split()) <= MOST_SCENE_WORDS:
                above[-1].traits.append((TIMELINE, scene))
            if pair or len(scene.split()) > MOST_SCENE_WORDS:
                above[-1].traits.append((PROSE, line))
            continue
        if not level:
            _add_line(above[-1].traits, line, pair)
            continue
        above = [section for section in above if section.level < level]
        parent, kind = above[-1], kind_named(line)
        in_a_section = parent.name and not parent.is_group and (parent.level > 1 or not kind)
        if pair and declared:
            section = _Section(level, pair[2], declared)
            if declared is Kind.STYLE:
                section.traits.append(("style", pair[2]))
        elif (parent.kind and not parent.is_group) or (
            in_a_section and plain_key(line) in PARTS | KEYS
        ):
            above.append(section := _Section(level, "", parent.kind, traits=parent.traits))
            section.traits.append((line if plain_key(line) in KEYS else PROSE, ""))
            continue
        else:
            inherited = parent.kind if parent.kind is Kind.CHARACTER else None
            section = _Section(level, line, kind or inherited, is_group=kind is not None)
        sections.append(section)
        above.append(section)
    found = [(section, _entity(section)) for section in sections]
    loose = []
    for section, entity in found:
        own = set(entity.traits if entity else ())
        loose += [it for it in Entity.of("", None, section.traits).traits if it not in own]
    return [entity for _, entity in found if entity], loose


def without_comments(text: str) -> str:
    # Past the last end of a comment, each start would be searched from in vain.
    before, end, rest = text.rpartition("-->")
    return re.sub(r"<!--.*?-->", "", before + end, flags=re.DOTALL) + rest


def _entity(section: _Section) -> Entity | None:
    if section.is_group and section.kind not in (None, Kind.STYLE):
        return None
    entity = Entity.of(section.name, section.kind, section.traits)
    if section.kind is None and any(it.noun in words.BODY for it in facts_of(entity)):
        entity = Entity.of(section.name, Kind.CHARACTER, section.traits)
    if section.kind is None and section.level <= 1 and entity.kind is Kind.THING:
        # Under the title, "Lighting: low-key" speaks for the whole work; a blurb does not.
        rules = [(key, value) for key, value in entity.traits if kind_named(key) is Kind.STYLE]
        return Entity.of("Style", Kind.STYLE, rules)
    return entity if entity.name else None


def _add_line(traits: list[tuple[str, str]], line: str, pair: re.Match[str] | None) -> None:
    wrapped = traits and traits[-1][0] == PROSE and _goes_on(traits[-1][1])
    if pair and len(pair[1].partition("(")[0].split()) <= 4 and not (wrapped and line[0].islower()):
        traits.append((pair[1], pair[2]))
    elif wrapped and len(traits[-1][1]) <= LONGEST_LINE:
        traits[-1] = PROSE, f"{traits[-1][1]} {line}"
    elif traits and not traits[-1][1]:  # The items of a list under "Outfit:".
        traits.insert(-1, (traits[-1][0], line))
    else:
        traits.append((PROSE, line))


def _goes_on(before: str) -> bool:
    """A sentence that was wrapped over two lines."""
    return len(before) > 40 and before[-1] not in ".!?"


def _table(head: Sequence[str], *rows: Sequence[str]) -> Iterator[tuple[int, str]]:
    """A row for each character or place, or else a row for each trait."""
    keys = [plain_key(it) for it in head]
    kind = kind_named(head[0])
    if not (kind in (Kind.CHARACTER, Kind.THING) and len(head) > 2) and (
        KEYS | PARTS | {"lighting"}
    ).isdisjoint(keys[1:] if kind or "name" in keys or len(head) > 2 else ()):
        titles = plain_key(head[-1]) in {"value", "description", "detail", "details", ""}
        for row in [*[head] * (not titles), *rows]:
            yield 0, f"{row[0].rstrip(':')}: {', '.join(row[1:])}"
        return
    named = next((n for n, key in enumerate(keys) if key in {"name", "character"}), 0)
    for row in rows:
        yield ROW, f"{'Location' if kind is Kind.THING else 'Character'}: {row[named]}"
        cells = (it for n, it in enumerate(zip(keys, row, strict=True)) if n != named)
        yield from ((0, f"{key}: {cell}") for key, cell in cells if cell.strip("-\u2013\u2014 "))
    yield ROW, ""


def _lines(text: str) -> Iterator[tuple[int, str]]:
    """Each line without its markup, with its heading level or 0."""
    text = without_comments(re.sub(r"\A---\n.*?\n---\n", "", text, flags=re.DOTALL))
    text = re.sub(r"(?m)^[ \t\xa0]*(#+)(?=[^#\s])", r"\1 ", text.replace("\xa0", " "))
    text = re.sub(r"(?m)^[ \t]+(?=[-*+#])", "", re.sub(r"(?m)^[^\S\n]*[\u2022\u2013]", "-", text))
    text = re.sub(r"(?m)^([-*+] +\*\*[^*:\n]+)\*\* +(?=\w)", r"\1:** ", text)
    level, rows = 0, list[list[str]]()
    for token in MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(text):
        if token.type in ("heading_open", "heading_close"):
            level = int(token.tag[1]) if token.nesting > 0 else 0
        elif token.type == "tr_open":
            rows.append([])
        elif token.type == "table_close":
            yield from _table(*rows)
            rows = []
        elif token.type == "inline":
            plain, struck = "", 0
            for child in token.children or ():
                struck += child.nesting if child.tag == "s" else 0
                if child.type.endswith("break"):
                    plain += "\n"
                elif child.type in ("text", "code_inline") and not struck:
                    plain += child.content.replace("**", "")
                elif child.type == "image" and plain.lower().startswith("reference"):
                    plain += f"{unquote(str(child.attrs['src']))},"
            if rows:
                rows[-1].append(plain.strip())
            else:
                yield from ((level, line.strip()) for line in plain.split("\n") if line.strip())
