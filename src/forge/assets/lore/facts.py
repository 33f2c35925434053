"""The facts in an entity's traits, as far as a fixed vocabulary can read them."""

import re
from collections.abc import Iterator
from dataclasses import replace

from forge.assets.lore import vocabulary as words
from forge.assets.lore.model import PROSE, Entity, Fact, Kind
from forge.assets.lore.phrases import Quality, mentions, qualities_in, tokens

DESCRIPTIVE = re.compile(
    r"outfit|.*(appearance|description|features?|marks?|traits?|accessor\w+)|looks?|face|weapons?"
    r"|carries|equipment|gear|props?"
)
FORBIDDING = re.compile(r"(never|must not|forbidden|avoid)( \w+)?")
UNSEEN = re.compile(
    r"(full )?name|alias(es)?|aka|.*(story|history|personality|favou?rite|notes?|role|voice).*"
    r"|likes|dislikes|fears?|goals?|motto|lighting|palette|style|mood|allow.*|age|home|origin"
    r"|timeline|references?( \w+)?"
)
QUALIFIED = re.compile(
    r"\b(?:mother|father|sister|brother|was|were|had|wore|once|used to|flashbacks?|when|until"
    r"|before|after|during|if|only|except|unless|as a|in (?:act|chapter|episode|part)"
    r"|usually|sometimes|often|later|now|then|or|varies)\b",
    re.IGNORECASE,
)
ASIDE = re.compile(
    r"(?<!\s)\s*(?:[(;]|,? \b(?:with|tied|flecked|streaked|when|but|like|except)\b).*"
)
CONDITION = re.compile(
    r"\b(?:(?:from|since|after|until|before|in|at)(?! an? )|during|when|while|if) .*|^\w+ \d.*",
    re.IGNORECASE,
)
# Between the parts of a line, each of which may have a condition of its own.
PARTS = re.compile(r"[();]|,(?=[^,();]{0,80}\b(?:from|since|after|until|during|when) (?!an? ))")
STORY = re.compile(r"(?i)\d|flashback|^(?:after|until|before|during|when|while)")
FIRST_CONDITION = re.compile(r"(?i)\b(?:from|since|after|until|before) \w+ ?\d.*|\buntil .*")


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
        return _keyed(owner, key, text)
    # What holds only at times, or of someone else, takes a model to read.
    plain = (it for it in sentences(text) if not QUALIFIED.search(it))
    return [replace(fact, quote=it) for it in plain for fact in _read(owner, key, it)]


def _keyed(owner: str, key: str, text: str) -> list[Fact]:
    """From "Hair: short (long in flashbacks)" and "Hair (from episode 4): grey"."""
    (name, always), found, plain = condition_of(key), list[Fact](), True
    parts = [it.strip(" ,.") for it in PARTS.split(text) if it.strip(" ,.")]
    last: list[Fact] = []
    for number, part in enumerate(parts):
        when = (CONDITION if number else FIRST_CONDITION).search(part)
        # With no value of its own, "(from the war)" or "(in ringlets)" is no condition.
        if when and not mentions(when[0]) and (when.start() or STORY.search(when[0])):
            own = _read(owner, name, value) if (value := part[: when.start()].strip()) else last
            # In "Scar: left cheek (from episode 4)", it is the condition of what came before.
            found = [it for it in found if value or it not in last]
            last = [replace(it, when=when[0]) for it in own]
        else:
            value, listed = part, DESCRIPTIVE.fullmatch(name) or FORBIDDING.fullmatch(name)
            last = _read(owner, name, part) if listed or not number else []
        found += last
        plain &= bool(last) and not QUALIFIED.search(value)
    return [
        replace(it, quote=f"{key}: {text}", when=it.when or always, plain=plain and it.plain)
        for it in found
    ]


def condition_of(key: str) -> tuple[str, str]:
    name, _, when = key.removesuffix(")").partition(" (")
    return name, when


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
                end = mention.end
                if "side" in mention.qualities:
                    end += len(re.split(r"[,.;]", sentence[end:], maxsplit=1)[0])
                wording = sentence[mention.start : end]
                plain = key != PROSE and _single(mention.qualities)
                about = mention.noun, wording, mention.qualities
                found.append(Fact(owner, key, *about, plain=plain))
    if key == "outfit" and not found and (values := qualities_in(text)):
        wording = text if len(text.split()) > 1 else f"{text} clothes"
        return [Fact(owner, key, "clothes", wording.rstrip("."), values)]
    return found


def _about(owner: str, key: str, noun: str, text: str) -> list[Fact]:
    main = ASIDE.sub("", text).rstrip(". ")
    values = qualities_in(main)
    if noun == "hair" and not values.get("colour") and re.search(r"\bdark\b", main, re.I):
        values["colour"] = Quality(frozenset({"black", "brown"}), "dark")
    family = words.family(noun)
    if not values and family not in words.GARMENTS:
        return []
    if any(family in words.NOUNS.get(token.word, {token.word}) for token in tokens(main)):
        wording = main
    elif "side" in values:
        wording = f"{noun} on the {main[main.lower().find(values['side'].wording) :]}"
    else:
        order = ("length", "texture", "colour")
        wording = " ".join([*(values[d].wording for d in order if d in values), noun])
    plain = main == text.rstrip(". ") and _single(values)
    return [Fact(owner, key, family, wording, values, plain=plain)]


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
            noun, values = words.family(said[-1].word), qualities_in(thing)
            yield Fact(owner, key, noun, thing.strip(), values, forbidden=True)


def _single(values: dict[str, Quality]) -> bool:
    """As "pale blue" is, and "blue and gold" is not."""
    return all(re.fullmatch(r"(?:\w+ )?[\w-]+", it.wording) for it in values.values())
