"""Catch a prompt that contradicts the lore, and correct it where the edit is certain."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from forge.assets.audit.findings import Category, Finding
from forge.assets.audit.owners import owner_of
from forge.assets.lore import vocabulary as words
from forge.assets.lore.canon import Canon
from forge.assets.lore.facts import facts_of
from forge.assets.lore.model import Fact
from forge.assets.lore.phrases import Mention, Quality, mentions
from forge.assets.lore.prompts import Claim

Edit = tuple[int, int, str]


@dataclass(frozen=True)
class Clash:
    fact: Fact
    claim: Claim
    owned: bool = True  # If not, the words may be about someone else, and are no fault.
    sure: bool = False  # of whose they are, from the words alone
    edits: tuple[Edit, ...] = ()


def contradictions(prompt: str, canon: Canon) -> tuple[list[Finding], list[str]]:
    """The findings, and a note on each thing that could not be settled."""
    found, notes = {}, []
    if (reading := canon.reading(prompt)) and reading.problem:
        notes.append(f"The prompt was read without the language model. {reading.problem}")
    for clash in _clashes(prompt, canon):
        fact, said = clash.fact, clash.claim.quote
        if not clash.owned:
            notes.append(f'"{said}" went unchecked: the prompt does not make plain whose it is.')
            continue
        report = f'The prompt says "{said}", but the lore {fact.stated}.'
        if when := _right_at_times(clash.claim, canon):
            report += f' It is right "{when}": say in the shot\'s columns if this is then.'
        found[report] = contradiction(fact, report, 0.95, in_prompt=True)
    return list(found.values()), list(dict.fromkeys(notes))


def contradiction(fact: Fact, report: str, confidence: float, *, in_prompt: bool) -> Finding:
    return Finding(
        category=Category.SEMANTIC,
        fault="contradicts-lore",
        report=report,
        confidence=confidence,
        subject=fact.owner,
        trait=fact.noun,
        expected=f"no {fact.wording}" if fact.forbidden else fact.wording,
        in_prompt=in_prompt,
    )


def corrected(prompt: str, canon: Canon) -> str:
    """All of its contradictions are mended, or else none: half a fix can read worse than none."""
    made = [it.edits for it in _clashes(prompt, canon) if it.owned]
    for start, end, text in sorted({it for each in made for it in each} if all(made) else ())[::-1]:
        article = "n" * (text[0].lower() in "aeiou")
        before = re.sub(r"\b([Aa])n?(\s)$", rf"\1{article}\2", prompt[:start])
        prompt = before + (text.capitalize() if prompt[start].isupper() else text) + prompt[end:]
    return prompt


def _clashes(prompt: str, canon: Canon) -> list[Clash]:
    by_words = list(_by_words(prompt, canon))
    if not ((reading := canon.reading(prompt)) and reading.usable):
        return by_words
    claims = reading.claims
    read = [Clash(fact, it) for it in claims for fact in _contradicted(it, claims, canon)]

    def stands(clash: Clash) -> bool:
        """Unless the model read the same words, and in another way."""
        said = clash.claim.quote.casefold()
        same = [it for it in claims if said in (own := it.quote.casefold()) or own in said]
        return not same or any(it.fact == clash.fact for it in read)

    plain = [it for it in by_words if it.sure and stands(it)]
    return [*plain, *(it for it in read if all(it.fact != own.fact for own in plain))]


def _by_words(prompt: str, canon: Canon) -> Iterator[Clash]:
    nouns = {*words.NOUNS, *(word for fact in canon.facts for word in fact.nouns)}
    said = [it for it in mentions(prompt, nouns) if not it.negated]
    claims = [Claim.of(it, prompt) for it in said]
    owners = [owner_of(prompt, it, said, canon) for it in said]
    garments = [it for it in zip(claims, owners, strict=True) if it[0].outfit]
    for mention, claim, (name, sure) in zip(said, claims, owners, strict=True):
        # A garment that is not plainly someone else's may be the lore's, worn over this one.
        others = {it.word: it for it, (who, plain) in garments if who == name or not plain}.values()
        faults = {}
        for who in dict.fromkeys([*canon.cast, *(it.owner for it in canon.facts)]):
            own = [it.model_copy(update={"about": who}) for it in (claim, *others)]
            faults[who] = _contradicted(own[0], own, canon)
        shared = [it for who, each in faults.items() if who not in canon.cast for it in each]
        if shared and not (name and not shared[0].forbidden):
            yield Clash(shared[0], claim)
        elif name and faults[name] and (sure or all(faults[it] for it in canon.cast)):
            clash = Clash(faults[name][0], claim.model_copy(update={"about": name}))
            yield replace(clash, sure=True, edits=_edits(clash, mention, canon)) if sure else clash
        elif canon.cast and all(faults[it] for it in canon.cast):
            yield Clash(faults[canon.cast[0]][0], claim, owned=False)


def _edits(clash: Clash, mention: Mention, canon: Canon) -> tuple[Edit, ...]:
    """The lore's own words for the prompt's, if it has one plain line on the thing and no more."""
    fact, claim = clash.fact, clash.claim
    if not fact.plain or fact.maybe or fact.forbidden or _right_at_times(claim, canon):
        return ()
    entity = canon.lore.named(fact.owner)
    lines = [f"{key}: {text}" for key, text in entity.traits] if entity else []
    lines += (it for it in canon.lore.not_understood if fact.owner in canon.lore.names_in(it))
    read = {fact.quote, *(it.quote for it in (facts_of(entity) if entity else ()) if it.when)}
    rivals = [it for it in canon.facts if it.owner == fact.owner and it.noun == fact.noun]
    if rivals[1:] or any(it not in read and mentions(it, fact.nouns) for it in lines):
        return ()
    bare = " ".join([*(it.wording for it in mention.qualities.values()), mention.word])
    unknown = len(re.findall(r"[^\W_]+", claim.quote)) - len(re.findall(r"[^\W_]+", bare))
    if _near(mention.qualities.get("colour"), fact.qualities.get("colour")):
        return ()
    if fact.garment and mention.word not in fact.wording.lower().split():
        # Another garment may be meant, unless it is the very one that someone else here wears.
        theirs = [it for it in canon.facts if it.garment and it.owner != fact.owner]
        swapped = any(it.wording.lower() == claim.quote.lower() for it in theirs)
        whole = swapped or (not unknown and _names(claim, fact))
        return ((mention.start, mention.end, fact.wording),) * (whole and not fact.plural)
    edits = []
    for dimension in _differing(mention.qualities, [fact]):
        said, right = mention.qualities[dimension], fact.qualities.get(dimension)
        # "Flowing" hair cannot be cropped, nor can a braid, and bald hair has no colour.
        fits = not unknown and mention.word == fact.noun
        fits |= dimension == "colour" and unknown <= (fact.noun not in words.BODY)
        if not (right and fits) or fact.bald or said.wording.count(" ") > 1:
            return ()
        edits.append((said.start, said.start + len(said.wording), right.wording))
    return tuple(edits)


def _near(said: Quality | None, right: Quality | None) -> bool:
    if not (said and right) or said.families & right.families:
        return False
    one, other = (
        {group for family in it.families for group in words.NEAR_COLOURS.get(family, ())}
        for it in (said, right)
    )
    return bool(one & other) and any(
        it.wording not in (*it.families, "blonde") for it in (said, right)
    )


def _right_at_times(claim: Claim, canon: Canon) -> str:
    """The condition under which the lore does give it."""
    entity = canon.lore.named(claim.about)
    others = (it for it in facts_of(entity) if it.when and not it.forbidden) if entity else ()
    held = {it.when for it in canon.facts}
    fitting = (it for it in others if _names(claim, it) and not _differing(claim.qualities, [it]))
    telling = (
        it for it in fitting if it.worn or not it.qualities or {*it.qualities} & {*claim.qualities}
    )
    return next((it.when for it in telling if it.when not in held), "")


def _names(claim: Claim, fact: Fact) -> bool:
    # "Outfit: green" is about whatever is worn, and "a red outfit" about the lore's garment.
    general = (claim.noun == "clothes" and fact.garment) or (
        claim.outfit and fact.noun == "clothes"
    )
    return general or claim.noun == fact.noun or claim.word in fact.nouns


def _contradicted(claim: Claim, claims: Sequence[Claim], canon: Canon) -> list[Fact]:
    who = it.name if (it := canon.lore.named(claim.about)) else claim.about
    own = [it for it in canon.facts if it.owner == who]
    same = [it for it in own if _names(claim, it) and not it.forbidden]
    if claim.absent:
        return [it for it in same if it.noun in words.BODY and not (it.bald or it.maybe)]
    rules = (it for it in canon.facts if it.owner == who or it.owner not in canon.cast)
    banned = (it for it in rules if it.forbidden and not it.maybe and _names(claim, it))
    if found := [it for it in banned if it.covers(claim.qualities)]:
        return found
    if same:
        return same[:1] if _differing(claim.qualities, same) else []
    theirs = [it for it in claims if it.about == claim.about and not it.absent]
    worn = [it for it in own if it.garment and claim.outfit]
    return [] if any(_names(it, fact) for it in theirs for fact in worn) else worn[:1]


def _differing(given: Mapping[str, Quality], facts: Sequence[Fact]) -> list[str]:
    """The dimensions in which it agrees with none of the facts."""
    if all(it.bald for it in facts):
        return [] if any("bald" in it.families for it in given.values()) else list(given)
    stated = {key: [it for it in facts if key in it.qualities] for key in given}
    return [
        key
        for key, each in stated.items()
        if each and not any(it.agrees(key, given[key]) for it in each)
    ]
