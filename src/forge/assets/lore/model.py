"""A lore bible: who and what there is, and how each must look."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from unicodedata import normalize

from forge.assets.lore import vocabulary as words
from forge.assets.lore.phrases import Quality


class Kind(StrEnum):
    CHARACTER = "character"
    THING = "thing"  # a place or a prop
    STYLE = "style"  # holds for every shot


KINDS = {
    Kind.CHARACTER: "character|cast|people|person|creature|npc|protagonist|antagonist|hero|villain",
    Kind.THING: "location|place|setting|scene|environment|prop|object|item|vehicle|ship",
    Kind.STYLE: r"(?:\w+ )?style(?: guide| notes| rule)?|look|lighting|palette|art direction|mood"
    r"|(?:\w+ )?rule|world|tone|cinematography|global|photometric|visual|allow|allowance",
}
OUTFIT = r"(?:default |usual |signature )?(?:outfit|costume|clothing|clothes|attire|wardrobe|wears)"
PROSE, TIMELINE = "description", "timeline"
ALWAYS = r"(?i)default|usual(ly)?|normal(ly)?|always|main|signature|everyday|colou?rs?"
LONGEST_LINE = 50_000


def kind_named(label: str) -> Kind | None:
    label = plain_key(label)
    return next((k for k, names in KINDS.items() if re.fullmatch(f"(?:{names})s?", label)), None)


def plain_key(key: str) -> str:
    """One spelling for each trait: "Eye_Colour" and "eyes" are the same, as are outfit's names."""
    key, _, when = key.partition("(")
    if (when := when.strip(" )")) and not re.fullmatch(ALWAYS, when):  # "Hair (from episode 4)"
        return f"{plain_key(key)} ({when})"
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", key)
    key = " ".join(re.findall(r"[^\W_]+", spaced.lower()))
    key = re.sub(r"(?<=\w) colou?rs?$", "", key)
    return "outfit" if re.fullmatch(OUTFIT, key) else "eyes" if key == "eye" else key


@dataclass(frozen=True)
class Fact:
    """A claim that a prompt or a picture can contradict."""

    owner: str
    trait: str  # the key that it was written under
    noun: str  # a family in the vocabulary, or the lore's own word
    wording: str  # fit for a prompt: "emerald green eyes"
    qualities: Mapping[str, Quality] = field(hash=False)  # by dimension
    forbidden: bool = False
    quote: str = ""  # where the lore says so
    when: str = ""  # it holds only then: "in the flashbacks"
    aliases: tuple[str, ...] = ()  # other words for the thing
    outfit: bool = False  # a main garment that the vocabulary may not know
    plain: bool = False  # from a keyed line that has no word of doubt
    maybe: bool = False  # The shot leaves open whether it holds.

    @property
    def nouns(self) -> set[str]:
        """The words for it."""
        known = [word for word, families in words.NOUNS.items() if self.noun in families]
        own = [it.lower().split()[-1] for it in self.aliases if it.strip()]
        own += [] if known else [self.noun]
        # No hat means no hats either.
        own += known * self.forbidden
        forms = (form for it in own for form in (it, it.removesuffix("s"), f"{it}s"))
        return {*known, *forms}

    @property
    def garment(self) -> bool:
        return not self.forbidden and (self.outfit or self.noun in words.GARMENTS)

    @property
    def bald(self) -> bool:
        return self.noun == "hair" and any("bald" in it.families for it in self.qualities.values())

    @property
    def plural(self) -> bool:
        return self.noun.endswith("s") and not self.noun.endswith("ss")

    @property
    def worn(self) -> bool:
        return self.outfit or self.noun in words.GARMENTS or self.noun in words.ACCESSORIES

    @property
    def stated(self) -> str:
        """To follow "the lore"."""
        if self.forbidden:
            return f"rules out {self.wording} for {self.owner}"
        return f"gives {self.owner} {self.wording} {self.when}".rstrip()

    def agrees(self, dimension: str, said: Quality) -> bool:
        own, alike = self.qualities[dimension].families, words.LOOKS_LIKE.get(self.noun, {})
        return bool(said.families & own.union(*(alike.get(it, ()) for it in own)))

    def covers(self, said: Mapping[str, Quality]) -> bool:
        """Whether a thing has all of these qualities, as a forbidden one must to count."""
        own = self.qualities.items()
        return all(key in said and it.families & said[key].families for key, it in own)

    def __str__(self) -> str:
        return f"{self.owner}: {'never ' * self.forbidden}{self.wording}"


@dataclass(frozen=True)
class Entity:
    name: str
    kind: Kind
    traits: tuple[tuple[str, str], ...] = ()  # plain keys, which may repeat
    facts: tuple[Fact, ...] = ()  # from the facts file

    @classmethod
    def of(
        cls,
        name: str,
        kind: Kind | None,
        traits: Iterable[tuple[str, str]],
        facts: Iterable[Fact] = (),
    ) -> "Entity":
        """With no `kind` given, whatever has a body or an outfit is a character."""
        texts = ((key, normalize("NFKC", value).strip()) for key, value in traits)
        plain = tuple((plain_key(key), text) for key, text in texts if text)
        bodily = any(key in words.BODY or key in {"outfit", "species"} for key, _ in plain)
        kind = kind or (Kind.CHARACTER if bodily else Kind.THING)
        return cls(name.strip(), kind, plain, tuple(facts))

    def names(self) -> set[str]:
        """What a prompt may call it, in lower case."""
        name = normalize("NFKC", self.name).lower()
        full = re.sub(r"(?<!\s)\s*(?:[(,\u2013\u2014]| - ).*", "", name) or name
        names = {name, full, full.removeprefix("the ")}
        for key, value in self.traits:
            if re.fullmatch(r"alias(es)?|also known as|aka|nicknames?|(full )?name", key):
                names |= {alias.strip(" \"'") for alias in re.split(r"[,;]", value.lower())}
        if self.kind is Kind.CHARACTER:
            common = words.TITLES | words.FUNCTION_WORDS | words.BEINGS | words.SHADES
            parts = re.findall(r"[^\W_][\w'-]+", re.split(r"\b(?:the|of)\b", full)[0])
            names |= {p for p in parts if p not in common and p not in words.QUALITIES["colour"]}
        # An accent is one character or two, depending on where the text was typed.
        return {normalize(form, name) for name in names if name for form in ("NFC", "NFD")}


@dataclass(frozen=True)
class Lore:
    entities: tuple[Entity, ...] = ()
    # Its keyed lines and sentences, and those of them that gave nothing to check.
    statements: int = 0
    not_understood: tuple[str, ...] = ()
    read_by_model: bool = False
    notes: tuple[str, ...] = ()
    folder: Path = Path()  # Its reference pictures are named from here.
    _by_name: Mapping[str, Entity] = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        claims: dict[str, list[Entity]] = {}
        named = [entity for entity in self.entities if entity.kind is not Kind.STYLE]
        for entity in named:
            for name in entity.names():
                claims.setdefault(name, []).append(entity)
        # A surname that two characters share names neither.
        unique = {name: found[0] for name, found in claims.items() if len(found) == 1}
        object.__setattr__(self, "_by_name", unique | {e.name.lower(): e for e in named})

    @property
    def names(self) -> list[str]:
        return list(self._by_name)

    @property
    def conditions(self) -> list[str]:
        return list(dict.fromkeys(f.when for it in self.entities for f in it.facts if f.when))

    @property
    def timeline(self) -> list[str]:
        """Its scenes in the order of the story: a line for each, or one line of them all."""
        lines = [text for it in self.entities for key, text in it.traits if key == TIMELINE]
        return re.split(r"\s*[,;]\s*", lines[0]) if len(lines) == 1 else lines

    def names_in(self, text: str) -> list[str]:
        return [it.name for *_, it in self.find_names(text)]

    def of_kind(self, kind: Kind) -> list[Entity]:
        return [entity for entity in self.entities if entity.kind is kind]

    def named(self, name: str) -> Entity | None:
        return self._by_name.get(name.strip().lower().replace("_", " ")) or self._by_name.get(
            name.strip().lower()
        )

    def find_names(self, text: str) -> list[tuple[int, int, Entity]]:
        """Where `text` names an entity, in order; the longest name wins."""
        text = text.replace("\xa0", " ")
        lowered = text.lower()
        present = sorted((name for name in self._by_name if name in lowered), key=len, reverse=True)
        if not present:
            return []
        pattern = rf"(?<![^\W_])(?:{'|'.join(map(re.escape, present))})(?![^\W_])"
        found = ((m, self.named(m[0])) for m in re.finditer(pattern, text, re.IGNORECASE))
        return [(*match.span(), entity) for match, entity in found if entity]
