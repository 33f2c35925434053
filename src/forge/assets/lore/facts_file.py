"""What a model read in a bible, in a file beside it that a person can correct."""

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
from forge.assets.lore.model import Entity, Fact, Kind, Value
from forge.assets.lore.phrases import qualities_in
from forge.errors import BadInput
from forge.store import read_text, require_version, unseen, write_atomic

VERSION = 1
LOOK = "look"
HEADER = """\
# What a model read in {name}. Correct it freely: change, add or delete a fact.
# When the bible changes, only its new paragraphs are read. A fact whose quote is gone is dropped,
# and a fact with no quote always stays. Comments do not.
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
    def noun(self) -> str:
        word = self.thing.lower().split()[-1]
        return min(words.NOUNS.get(word) or words.NOUNS.get(word.removesuffix("s")) or {word})

    @property
    def qualities(self) -> dict[str, Value]:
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
        for it in qualities_in(self.wording):
            if (own := self.qualities.get(it.dimension)) and not own.families & it.families:
                raise ValueError(
                    f'its {it.dimension} is {own.wording}, but its wording is "{self.wording}"'
                )
        return self

    def of(self, owner: str) -> Fact:
        said = [getattr(self, it) for it in ("length", "texture", "colour", "thing")]
        wording = self.wording or " ".join(filter(None, said))
        values = self.qualities
        # For a fix, "amber" from the wording is better than the plain "orange".
        for it in qualities_in(wording):
            own = wording[it.start : it.end].lower()
            if it.dimension in values and len(own.split()) == 1:
                values[it.dimension] = Value(it.families | values[it.dimension].families, own)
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
            document = yaml.safe_load(text := read_text(path))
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

    def save(self, path: Path, bible: Path) -> None:
        document = {"facts_version": VERSION, **self.model_dump(mode="json", exclude_defaults=True)}
        options: dict[str, Any] = {"sort_keys": False, "allow_unicode": True, "width": 100}
        read = yaml.safe_dump(
            {"read": document.pop("read", [])}, default_flow_style=None, width=100
        )
        name = " ".join(bible.name.split())
        write_atomic(path, HEADER.format(name=name) + yaml.safe_dump(document, **options) + read)


def facts_path(bible: Path) -> Path:
    return bible.with_name(f"{bible.stem}.facts.yaml")


def families(dimension: str) -> list[str]:
    return sorted(frozenset().union(*words.QUALITIES[dimension].values()))


def value_of(dimension: str, text: str) -> Value | None:
    found = (it for it in qualities_in(text) if it.dimension == dimension)
    return next((Value(it.families, text.lower()) for it in found), None)
