"""What a model read in a bible, in a file beside it that a person can correct."""

import hashlib
import os
from collections.abc import Sequence
from glob import escape
from pathlib import Path
from typing import Annotated, Any, Self

import yaml
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationError,
    field_validator,
    model_validator,
)

from forge.assets.lore import vocabulary as words
from forge.assets.lore.model import Entity, Fact, Kind
from forge.assets.lore.phrases import Quality, qualities_in
from forge.assets.own_files import ASIDE, names
from forge.errors import BadInput
from forge.store import read_text, require_version, unseen, write_atomic
from forge.yaml_files import safe_load

VERSION = 1
FACTS_MB = 4
SEAL = "# By this digest Forge knows that no one has edited the file: "
LOOK = "look"
HEADER = """\
# What a model read in {name}. Correct it freely: change, add or delete a fact.
# When the bible changes, only its new paragraphs are read. A fact whose quote is gone is dropped,
# and a fact with no quote always stays. Once you edit this file, new facts go into one beside it.
"""
Text = Annotated[str, BeforeValidator(lambda it: "" if it is None else it)]
Texts = Annotated[list[str], BeforeValidator(lambda it: [it] if isinstance(it, str) else it or [])]


class _Written(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, str_strip_whitespace=True)


class Described(_Written):
    """One thing and its qualities, as a model gives them for a bible or for a prompt."""

    thing: str
    colour: Text = ""
    length: Text = ""
    texture: Text = ""
    side: Text = ""
    outfit: bool = False
    quote: Text = ""

    @field_validator("thing")
    @classmethod
    def _named(cls, thing: str) -> str:
        if not thing:
            raise ValueError("it is empty")
        return thing

    @field_validator(*words.QUALITIES)
    @classmethod
    def _comparable(cls, text: str, about: Any) -> str:
        if text and not value_of(about.field_name, text):
            raise ValueError(f"use one of {', '.join(families(about.field_name))}")
        return text

    @property
    def word(self) -> str:
        return self.thing.lower().split()[-1]

    @property
    def noun(self) -> str:
        return words.family(self.word)

    @property
    def qualities(self) -> dict[str, Quality]:
        found = {it: value_of(it, getattr(self, it)) for it in words.QUALITIES}
        return {dimension: value for dimension, value in found.items() if value}


class WrittenFact(Described):
    wording: Text = ""
    aliases: Texts = []
    count: int | None = None
    never: bool = False
    when: Text = ""

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> Self:
        for key, it in qualities_in(self.wording).items():
            if (own := self.qualities.get(key)) and not own.families & it.families:
                raise ValueError(f'its {key} is {own.wording}, but its wording is "{self.wording}"')
        return self

    def of(self, owner: str) -> Fact:
        said = [getattr(self, it) for it in ("length", "texture", "colour", "thing")]
        wording = self.wording or " ".join(filter(None, said))
        values = self.qualities
        # "Amber" in the wording is yellow too, whatever the colour says.
        for key, it in qualities_in(wording).items():
            if key in values and " " not in it.wording:
                values[key] = it._replace(families=it.families | values[key].families)
        more = self.never, self.quote, self.when, tuple(self.aliases), self.outfit
        return Fact(owner, self.noun, self.noun, wording, values, *more)


class WrittenEntity(_Written):
    name: str
    kind: Kind = Kind.CHARACTER
    aliases: Texts = []
    facts: Annotated[list[WrittenFact], BeforeValidator(lambda it: it or [])] = []

    def entity(self) -> Entity:
        traits, facts = [("aliases", ", ".join(self.aliases))], []
        for it in self.facts:
            if it.noun == LOOK and not (it.never or it.when):
                traits.append(("lighting", it.wording))
            elif it.count and (part := f"{it.noun.removesuffix('s')}s") in words.COUNTED:
                traits.append((part, str(it.count)))
                facts += [it.of(self.name)] * bool(it.qualities)
            elif it.noun != LOOK:
                facts.append(it.of(self.name))
        return Entity.of(self.name, self.kind, traits, facts)


class FactsFile(_Written):
    facts_version: int = VERSION
    entities: list[WrittenEntity] = []
    # A digest of each paragraph that has been read.
    read: list[str] = []

    @classmethod
    def load(cls, path: Path) -> "FactsFile":
        remedy = "Correct it, or delete the file to have the bible read again."
        try:
            document = safe_load(text := read_text(path, FACTS_MB), path)
        except yaml.YAMLError as error:
            line = f", line {it.line + 1}" if (it := getattr(error, "problem_mark", None)) else ""
            raise BadInput(f"{path}{line}: not valid YAML.{unseen(text)} {remedy}") from None
        require_version(document, "facts_version", VERSION, path)
        try:
            return cls.model_validate(document)
        except ValidationError as error:
            first = error.errors()[0]
            place = [f"item {it + 1}" if isinstance(it, int) else it for it in first["loc"]]
            said = first["msg"].removeprefix("Value error, ")
            raise BadInput(f"{path}: {', '.join(place)}: {said}. {remedy}") from None

    @classmethod
    def joined(cls, files: Sequence["FactsFile"]) -> "FactsFile":
        entities: dict[str, WrittenEntity] = {}
        for it in (it for file in files for it in file.entities):
            first = entities.setdefault(it.name, WrittenEntity(name=it.name, kind=it.kind))
            first.aliases += it.aliases
            first.facts += it.facts
        read = dict.fromkeys(it for file in files for it in file.read)
        return cls(entities=list(entities.values()), read=list(read))

    def beyond(self, others: "FactsFile") -> "FactsFile":
        """What was joined to `others`, or read since."""
        theirs, read, entities = {it.name: it for it in others.entities}, set(others.read), []
        for it in self.entities:
            if known := theirs.get(it.name):
                aliases = [alias for alias in it.aliases if alias not in known.aliases]
                it = it.model_copy(
                    update={"aliases": aliases, "facts": it.facts[len(known.facts) :]}
                )
            entities += [it] * bool(not known or it.aliases or it.facts)
        return FactsFile(entities=entities, read=[it for it in self.read if it not in read])

    def save(self, path: Path, bible: Path) -> None:
        document = {"facts_version": VERSION, **self.model_dump(mode="json", exclude_defaults=True)}
        options: dict[str, Any] = {"sort_keys": False, "allow_unicode": True, "width": 100}
        read = yaml.safe_dump(
            {"read": document.pop("read", [])}, default_flow_style=None, width=100
        )
        name = " ".join(bible.name.split())
        text = HEADER.format(name=name) + yaml.safe_dump(document, **options) + read
        if len((text := _sealed(text)).encode()) > FACTS_MB << 20:
            raise BadInput(f"The facts of {bible} would pass {FACTS_MB} MB, the limit. Split it.")
        write_atomic(path, text)


def facts_path(bible: Path) -> Path:
    return bible.with_name(f"{bible.stem}.facts.yaml")


def facts_paths(bible: Path) -> list[Path]:
    """The facts file, and those that Forge began beside it once a person had edited it."""
    first = facts_path(bible)
    more = sorted(first.parent.glob(f"{escape(first.stem)}{ASIDE}*.yaml"))
    return [it for it in (first, *more) if it.exists()]


def place_for_facts(bible: Path) -> Path:
    """The first of their names that is free, or is as Forge left it."""
    places = names(bible.parent, facts_path(bible).stem, ".yaml")
    return next(it for it in places if not os.path.lexists(it) or _untouched(it))


def _untouched(path: Path) -> bool:
    if path.is_symlink():
        return False
    return (text := read_text(path, FACTS_MB)) == _sealed(text.rpartition(SEAL)[0])


def _sealed(text: str) -> str:
    return f"{text}{SEAL}{hashlib.sha256(text.encode()).hexdigest()[:16]}\n"


def families(dimension: str) -> list[str]:
    return sorted(frozenset().union(*words.QUALITIES[dimension].values()))


def value_of(dimension: str, text: str) -> Quality | None:
    found = qualities_in(text).get(dimension) if text else None
    return found and Quality(found.families, text.lower())
