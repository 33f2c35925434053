"""Catch a prompt that contradicts the lore, and correct it where the edit is certain."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

from forge.assets.audit import edits
from forge.assets.audit.edits import Edit
from forge.assets.audit.findings import Category, Finding
from forge.assets.audit.owners import Owners, owners_of
from forge.assets.lore import vocabulary as words
from forge.assets.lore.canon import Canon
from forge.assets.lore.model import Fact
from forge.assets.lore.phrases import Mention, mentions, tokens
from forge.assets.lore.prompts import Claim

ARTICLE = r"(?:(?:an?|the|her|his|their) )?(?:[\w-]+ ){0,2}$"
# Things of which a character has one at a time, and the words that put one on them.
SLOTS = (
    (words.GARMENTS, re.compile(rf"\b(?:in|wear\w*|wore|dons?|her|his) {ARTICLE}", re.I)),
    (words.WEAPONS, re.compile(rf"\b(?:wield\w*|brandish\w*|draw\w*|her|his) {ARTICLE}", re.I)),
)
# A bruise and a night of tears change no one's eye colour.
PASSING = re.compile(
    r"\bblack eye\b(?! colou?r)|\b(?:red eyes|eyes (?:are )?red) (?:from|with (?:tears|\w+ing))\b",
    re.I,
)
Families = Mapping[str, frozenset[str]]
Whose = Callable[[Mention], Owners]


@dataclass(frozen=True)
class Clash:
    fact: Fact
    said: str
    start: int
    edit: Edit | None
    # The words contradict the fact, but may be about someone else.
    doubtful: bool = False

    @property
    def span(self) -> range:
        return range(self.start, self.start + len(self.said))


def contradictions(prompt: str, canon: Canon) -> tuple[list[Finding], list[str]]:
    """The findings, and a note on each thing that could not be settled."""
    found, notes = {}, []
    if (reading := canon.reading(prompt)) and reading.problem:
        notes.append(f"The prompt was read without the language model. {reading.problem}")
    for clash in _clashes(prompt, canon):
        if clash.doubtful:
            notes.append(
                f'"{clash.said}" went unchecked: the prompt does not make plain whose it is.'
            )
            continue
        fact = clash.fact
        has = f"rules out {fact.wording} for {fact.owner}" if fact.forbidden else ""
        has = has or f"gives {fact.owner} {fact.wording}"
        report = f'The prompt says "{clash.said}", but the lore {has}.'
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
    made = [it.edit for it in _clashes(prompt, canon) if not it.doubtful]
    return edits.applied(prompt, filter(None, made)) if all(made) else prompt


def _clashes(prompt: str, canon: Canon) -> list[Clash]:
    text = PASSING.sub(lambda idiom: " " * len(idiom[0]), prompt.replace("\xa0", " "))
    by_words = list(_by_words(text, canon, cache(lambda it: owners_of(text, it, canon))))
    if not ((reading := canon.reading(prompt)) and reading.usable):
        return by_words
    found, covered = [], set[int]()
    for claim in reading.claims:
        at = re.search(re.escape(claim.quote), prompt, re.IGNORECASE)
        covered.update(span := range(*at.span()) if at else range(0))
        for fact in _contradicted(claim, reading.claims, canon):

            def whose(it: Mention, owner: str = fact.owner) -> Owners:
                return Owners((owner,), sure=not owners_of(text, it, canon).other)

            # The vocabulary makes the edit, if it sees the same contradiction in the same words.
            same = [
                it
                for it in _by_words(text, canon, whose)
                if it.fact == fact and not set(span).isdisjoint(it.span)
            ]
            twice = prompt.casefold().count(claim.quote.casefold()) > 1
            found += same * (not twice) or [Clash(fact, claim.quote, span.start, None)]
    missed = (it for it in by_words if it.edit and covered.isdisjoint(it.span))
    return [*found, *missed]


def _contradicted(claim: Claim, claims: Sequence[Claim], canon: Canon) -> list[Fact]:
    def names(it: Claim, fact: Fact) -> bool:
        return it.noun == fact.noun or it.noun in fact.nouns

    who = it.name if (it := canon.lore.named(claim.about)) else ""
    own = [it for it in canon.facts if it.owner == who]
    for_all = [it for it in canon.facts if it.forbidden and it.owner not in canon.cast]
    given = {dimension: it.families for dimension, it in claim.qualities.items()}
    same = [it for it in own if names(claim, it) and not it.forbidden]
    if claim.absent:
        return [it for it in same if it.noun in words.BODY and not _is_bald(it)]
    banned = (it for it in dict.fromkeys([*own, *for_all]) if it.forbidden and names(claim, it))
    if found := [it for it in banned if _is_ruled_out(given, it)]:
        return found
    if same:
        return same[:1] if _differing(given, same) else []
    theirs = [it for it in claims if it.about == claim.about and not it.absent]
    if claim.outfit:
        slot = [it for it in own if it.garment]
    else:
        slot = [
            it for it in own if {it.noun, claim.noun} <= words.WEAPONS.keys() and not it.forbidden
        ]
    return [] if any(names(it, fact) for it in theirs for fact in slot) else slot[:1]


def _is_ruled_out(given: Families, fact: Fact) -> bool:
    return all(it.families & given.get(key, frozenset()) for key, it in fact.qualities.items())


def _is_bald(fact: Fact) -> bool:
    return fact.noun == "hair" and any("bald" in it.families for it in fact.qualities.values())


def _differing(given: Families, facts: Sequence[Fact]) -> list[str]:
    """The dimensions in which it agrees with none of the facts."""
    if all(map(_is_bald, facts)):
        return [] if "bald" in given.get("length", ()) else list(given)
    stated = {
        key: [it.qualities[key].families for it in facts if key in it.qualities] for key in given
    }
    return [key for key, each in stated.items() if each and not any(it & given[key] for it in each)]


def _by_words(prompt: str, canon: Canon, whose: Whose) -> Iterator[Clash]:
    for fact in canon.facts:
        # "Outfit: green" is about whatever is worn, and "a red outfit" about the lore's garment.
        general = dict.fromkeys(
            ("clothes", "clothing", "outfit", "costume"), frozenset({fact.noun})
        )
        nouns = fact.nouns | (general if fact.garment else {})
        nouns |= dict.fromkeys(
            words.GARMENTS if fact.noun == "clothes" else (), frozenset({"clothes"})
        )
        for mention in (it for it in mentions(prompt, nouns) if not it.negated):
            owners = whose(mention) if fact.owner in canon.cast else Owners((fact.owner,), True)
            if owners.names[:1] == (fact.owner,):
                found = _wrong_qualities(prompt, mention, fact, owners.names, canon)
                sure = owners.sure and not _may_have_exceptions(fact, canon)
                yield from (it if sure else replace(it, edit=None) for it in found)
            elif not (owners.names or owners.other):
                found = _wrong_qualities(prompt, mention, fact, canon.cast, canon)
                yield from (replace(it, edit=None, doubtful=True) for it in found)
    yield from _wrong_things(prompt, canon, whose)


def _may_have_exceptions(fact: Fact, canon: Canon) -> bool:
    """Whether the lore says more of the same thing, in words that nobody has read."""
    unread = () if canon.lore.read_by_model else canon.lore.not_understood
    return any(it.startswith(f"{fact.owner}:") and mentions(it, fact.nouns) for it in unread)


def _wrong_qualities(
    prompt: str, mention: Mention, fact: Fact, owners: Sequence[str], canon: Canon
) -> Iterator[Clash]:
    said = prompt[mention.start : max([mention.end, *(q.end for q in mention.qualities)])]
    given = {quality.dimension: quality.families for quality in mention.qualities}
    rivals = [it for it in canon.facts if it.owner in owners and it.noun == fact.noun]
    if fact.forbidden:
        # Where it may be either's, it is a fault only if it is ruled out for both.
        if _is_ruled_out(given, fact) and {it.owner for it in rivals if it.forbidden} >= {*owners}:
            yield Clash(fact, said, mention.start, edits.removal(prompt, mention, canon))
        return
    rivals = [it for it in rivals if not it.forbidden]
    for quality in (it for it in mention.qualities if it.dimension in _differing(given, rivals)):
        spoken = prompt[quality.start : quality.end].lower()
        if _is_bald(fact):
            yield Clash(fact, said, mention.start, None)
        elif quality.dimension in fact.qualities and not any(
            spoken in value.wording for it in rivals for value in it.qualities.values()
        ):
            edit = edits.other_quality(prompt, mention, quality, fact)
            yield Clash(fact, said, mention.start, edit)


def _wrong_things(prompt: str, canon: Canon, whose: Whose) -> Iterator[Clash]:
    """A gown where the lore has a coat, unless the prompt has the coat as well."""
    for slot, puts_on in SLOTS:
        said = [(it, whose(it)) for it in mentions(prompt, slot) if not it.negated]
        kinds = {(slot[tokens(prompt[it.start : it.end])[-1].word], who) for it, who in said}
        for mention, owners in said:
            own = [
                it
                for it in canon.facts
                if it.owner in owners.names
                and (it.garment if slot is words.GARMENTS else it.noun in slot and not it.forbidden)
            ]
            first = next((fact for fact in own if fact.owner == owners.names[0]), None)
            theirs = (it for it, who in kinds if not who.sure or set(who.names) & set(owners.names))
            named = {family for it in theirs for family in it}
            lead = puts_on.search(prompt[max(0, mention.start - 60) : mention.start])
            if first and lead and not named & {fact.noun for fact in own}:
                edit = edits.other_thing(prompt, mention, first) if owners.sure else None
                yield Clash(first, prompt[mention.start : mention.end], mention.start, edit)
