"""The facts in an entity's traits, as far as a fixed vocabulary can read them."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from forge.assets.lore import vocabulary as words
from forge.assets.lore.model import PROSE, Entity, Fact, Kind, Value
from forge.assets.lore.phrases import Quality, mentions, qualities_in, tokens

DESCRIPTIVE = re.compile(
    r"outfit|.*(appearance|description|features?|marks?|traits?|accessor\w+)|looks?|face|weapons?"
    r"|carries|equipment|gear|props?"
)
FORBIDDING = re.compile(r"(never|must not|forbidden|avoid)( \w+)?")
UNSEEN = re.compile(
    r"(full )?name|alias(es)?|aka|.*(story|history|personality|favou?rite|notes?|role|voice).*"
    r"|likes|dislikes|fears?|goals?|motto|lighting|palette|style|mood|allow.*|age|home|origin"
)
QUALIFIED = re.compile(
    r"\b(?:mother|father|sister|brother|was|were|had|wore|once|used to|flashbacks?|when|until"
    r"|before|after|during|if|only|except|unless|as a|in (?:act|chapter|episode|part))\b",
    re.IGNORECASE,
)
ASIDE = re.compile(
    r"(?<!\s)\s*(?:[(;]|,? \b(?:with|tied|flecked|streaked|when|but|like|except)\b).*"
)


def facts_of(entity: Entity) -> list[Fact]:
    """Of one thing, the facts file wins over a keyed line, and that over prose."""
    filed = {(fact.noun, fact.forbidden) for fact in entity.facts if not fact.when}
    return [
        *(it for it in _from_traits(entity) if (it.noun, it.forbidden) not in filed),
        *entity.facts,
    ]


def sentences(text: str) -> list[str]:
    return re.split(r"(?<=[.!?])\s+", text)


def _from_traits(entity: Entity) -> list[Fact]:
    if entity.kind is Kind.STYLE:
        found = [f for key, text in entity.traits for f in read_trait(entity.name, key, text)]
        return [fact for fact in found if fact.forbidden]
    found = [fact for key, text in entity.traits for fact in read_trait(entity.name, key, text)]
    keyed = {fact.noun for fact in found if fact.trait != PROSE}
    from_prose = {f.noun: f for f in reversed(found) if f.trait == PROSE and f.noun not in keyed}
    return [fact for fact in found if fact.trait != PROSE or from_prose.get(fact.noun) is fact]


def counts_of(entity: Entity) -> dict[str, int]:
    """The limbs that the lore numbers: "Arms: 4", or "six fingers" in a description."""
    found = {}
    for key, text in entity.traits:
        for part in words.COUNTED:
            bodily = DESCRIPTIVE.fullmatch(key) or key in {part, "hands", "anatomy", "body"}
            if bodily and (numbers := numbers_in(text, part, bare=key == part)):
                found[part] = max(numbers)
    return found


def numbers_in(text: str, part: str, *, bare: bool) -> list[int]:
    """The numbers that count `part` or, failing those and if `bare`, any that count no other."""
    line = [word for token in tokens(text) for word in token.word.split("-")]
    stems = {counted.removesuffix("s") for counted in words.COUNTED} | {"hand", "people", "person"}
    own, loose = [], []
    for index, word in enumerate(line):
        number = int(word) if word.isdecimal() and len(word) < 4 else words.NUMBERS.get(word)
        if number is None:
            continue
        near = (re.sub("(s|ed)$", "", w) for w in line[index + 1 : index + 3])
        after = [w for w in near if w not in words.FUNCTION_WORDS or w in {"on", "per"}]
        counted = next((w for w in after if w in stems or w in {"on", "per"}), None)
        if counted == part.removesuffix("s"):
            own.append(number)
        elif counted not in stems:
            loose.append(number)
    return own or (loose if bare else [])


def read_trait(owner: str, key: str, text: str) -> list[Fact]:
    if key != PROSE:
        return [replace(it, quote=f"{key}: {text}") for it in _read(owner, key, text)]
    # What holds only at times, or of someone else, takes a model to read.
    plain = (it for it in sentences(text) if not QUALIFIED.search(it))
    return [replace(fact, quote=it) for it in plain for fact in _read(owner, key, it)]


def _read(owner: str, key: str, text: str) -> list[Fact]:
    if forbidden := list(_forbidden(owner, key, text)):
        return forbidden
    if DESCRIPTIVE.fullmatch(key):
        return _described(owner, key, text)
    if UNSEEN.fullmatch(key) or not key:
        return []
    noun = next((w for w in key.split() if w in words.NOUNS), key.split()[-1])
    if re.fullmatch(r"colou?rs?", noun):  # The colour of the thing itself.
        noun = owner.lower().split()[-1]
    return _about(owner, key, noun, text)


def _described(owner: str, key: str, text: str) -> list[Fact]:
    found = []
    for sentence in sentences(text):
        for mention in mentions(sentence):
            if not mention.negated and (mention.qualities or key != PROSE):
                end = max([mention.end, *(quality.end for quality in mention.qualities)])
                if any(quality.dimension == "side" for quality in mention.qualities):
                    end += len(re.split(r"[,.;]", sentence[end:], maxsplit=1)[0])
                wording = sentence[mention.start : end]
                values = _values(sentence, mention.qualities)
                found.append(Fact(owner, key, mention.noun, wording, values))
    if key == "outfit" and not found and (values := _values(text, qualities_in(text))):
        wording = text if len(text.split()) > 1 else f"{text} clothes"
        return [Fact(owner, key, "clothes", wording.rstrip("."), values)]
    return found


def _about(owner: str, key: str, noun: str, text: str) -> list[Fact]:
    main = ASIDE.sub("", text).rstrip(". ")
    values = _values(main, qualities_in(main))
    if noun == "hair" and not values.get("colour") and re.search(r"\bdark\b", main, re.I):
        values["colour"] = Value(frozenset({"black", "brown"}), "dark")
    family = min(words.NOUNS.get(noun, {noun}))
    if not values and family not in words.GARMENTS:
        return []
    if any(family in words.NOUNS.get(token.word, {token.word}) for token in tokens(main)):
        wording = main
    elif "side" in values:
        wording = f"{noun} on the {main[main.lower().find(values['side'].wording) :]}"
    else:
        order = ("length", "texture", "colour")
        wording = " ".join([*(values[d].wording for d in order if d in values), noun])
    return [Fact(owner, key, family, wording, values)]


def _forbidden(owner: str, key: str, text: str) -> Iterator[Fact]:
    """From "Never: hats, glasses" and from "Beard: none"."""
    if key in words.NOUNS and text.lower().rstrip(".") in {"no", "none", "false", "never"}:
        text = key
    elif key == PROSE and (rule := re.match(r"(?i)(?:\w+ )?never (?:wears|carries) (.*)", text)):
        text = rule[1]
    elif not FORBIDDING.fullmatch(key):
        return
    for item in re.split(r"[,;.]|\b(?:or|and|nor)\b", text.lower()):
        thing = re.sub(
            r"^\s*(?:(?:wears?|wearing|has|have|carries|uses|an?|the|any)\s+)*", "", item
        )
        if said := tokens(thing):
            word = said[-1].word
            noun = min(words.NOUNS.get(word) or words.NOUNS.get(word.removesuffix("s")) or {word})
            values = _values(thing, qualities_in(thing))
            yield Fact(owner, key, noun, thing.strip(), values, forbidden=True)


def _values(text: str, qualities: Iterable[Quality]) -> dict[str, Value]:
    return {q.dimension: Value(q.families, text[q.start : q.end].lower()) for q in qualities}
