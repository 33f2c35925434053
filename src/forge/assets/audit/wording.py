"""Catch a prompt that contradicts the lore, and correct only the words that do."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from forge.assets.audit.findings import Category, Finding
from forge.assets.lore import vocabulary as words
from forge.assets.lore.canon import Canon
from forge.assets.lore.facts import Fact
from forge.assets.lore.phrases import Mention, mentions, tokens

ARTICLE = r"(?:(?:an?|the|her|his|their) )?(?:[\w-]+ ){0,2}$"
# Things of which a character has one at a time, and the words that put one on them.
SLOTS = (
    (words.GARMENTS, re.compile(rf"\b(?:in|wear\w*|wore|dons?|her|his) {ARTICLE}", re.I)),
    (words.WEAPONS, re.compile(rf"\b(?:wield\w*|brandish\w*|draw\w*|her|his) {ARTICLE}", re.I)),
)
LEAD_IN = re.compile(
    r"(?:\b(?:and|with|wearing|wears|in|holding|carrying|an?|the|her|his) )*$", re.I
)
# "Mara, a young woman" and "Mara the sailor" bring in no one new.
SAME_PERSON = re.compile(
    r"(?:,| is| as|:| \(|) ?(?:an?|the) (?:[\w-]+,? ){0,4}$|, (?:[\w-]+ ){0,2}$"
)
# A bruise and a night of tears change no one's eye colour.
PASSING = re.compile(
    r"\bblack eye\b(?! colou?r)|\b(?:red eyes|eyes (?:are )?red) (?:from|with (?:tears|\w+ing))\b",
    re.I,
)


@dataclass(frozen=True)
class Contradiction:
    fact: Fact
    said: str
    start: int
    end: int
    replacement: str


def contradictions(prompt: str, canon: Canon) -> list[Finding]:
    found = {}
    for clash in _clashes(prompt, canon):
        fact = clash.fact
        has = f"rules out {fact.wording} for {fact.owner}" if fact.forbidden else ""
        has = has or f"gives {fact.owner} {fact.wording}"
        report = f'The prompt says "{clash.said}", but the lore {has}.'
        found[report] = contradiction(fact, report, 0.95, in_prompt=True)
    return list(found.values())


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
    edge = len(prompt)
    for clash in sorted(_clashes(prompt, canon), key=lambda c: (c.end, -c.start), reverse=True):
        if clash.end > edge:
            continue
        before, after, edge = prompt[: clash.start], prompt[clash.end :], clash.start
        if not clash.replacement:
            before = LEAD_IN.sub("", before)
            edge = len(before)
            prompt = before + after.lstrip(" ") if after[:1] == " " else before.rstrip(", ") + after
            continue
        article = "n " if clash.replacement[0].lower() in "aeiou" else " "
        prompt = re.sub(r"\b([Aa])n? $", rf"\1{article}", before) + clash.replacement + after
    return prompt


def _clashes(prompt: str, canon: Canon) -> Iterator[Contradiction]:
    prompt = PASSING.sub(lambda idiom: " " * len(idiom[0]), prompt.replace("\xa0", " "))
    for fact in canon.facts:
        # "Outfit: green" is about whatever is worn, and "a red outfit" about the lore's garment.
        general = dict.fromkeys(
            ("clothes", "clothing", "outfit", "costume"), frozenset({fact.noun})
        )
        nouns = fact.nouns | (general if fact.noun in words.GARMENTS else {})
        nouns |= dict.fromkeys(
            words.GARMENTS if fact.noun == "clothes" else (), frozenset({"clothes"})
        )
        for mention in mentions(prompt, nouns):
            owners = _owners(prompt, mention, canon) if fact.owner in canon.cast else [fact.owner]
            if not mention.negated and owners[:1] == [fact.owner]:
                yield from _wrong_qualities(prompt, mention, fact, owners, canon)
    yield from _wrong_things(prompt, canon)


def _wrong_qualities(
    prompt: str, mention: Mention, fact: Fact, owners: Sequence[str], canon: Canon
) -> Iterator[Contradiction]:
    said = prompt[mention.start : max([mention.end, *(q.end for q in mention.qualities)])]
    if fact.forbidden:
        given = {quality.dimension: quality.families for quality in mention.qualities}
        if all(value.families & given.get(d, frozenset()) for d, value in fact.qualities.items()):
            yield Contradiction(fact, said, mention.start, mention.end, "")
        return
    rivals = [
        f for f in canon.facts if f.owner in owners and f.noun == fact.noun and not f.forbidden
    ]
    for quality in mention.qualities:
        allowed = [
            f.qualities[quality.dimension] for f in rivals if quality.dimension in f.qualities
        ]
        spoken = prompt[quality.start : quality.end].lower()
        agrees = any(v.families & quality.families or spoken in v.wording for v in allowed)
        if quality.dimension in fact.qualities and not agrees:
            right = fact.qualities[quality.dimension].wording + quality.suffix
            yield Contradiction(fact, said, quality.start, quality.end, right)


def _wrong_things(prompt: str, canon: Canon) -> Iterator[Contradiction]:
    """A gown where the lore has a coat, unless the prompt has the coat as well."""
    for slot, puts_on in SLOTS:
        said = [m for m in mentions(prompt, slot) if not m.negated]
        for mention in said:
            owners = _owners(prompt, mention, canon)
            own = [
                f for f in canon.facts if f.owner in owners and f.noun in slot and not f.forbidden
            ]
            first = next((fact for fact in own if fact.owner == owners[0]), None)
            named = {family for m in said for family in slot[tokens(prompt[: m.end])[-1].word]}
            lead = puts_on.search(prompt[max(0, mention.start - 60) : mention.start])
            if first and lead and not named & {fact.noun for fact in own}:
                phrase = prompt[mention.start : mention.end]
                yield Contradiction(first, phrase, mention.start, mention.end, first.wording)


def _owners(prompt: str, mention: Mention, canon: Canon) -> list[str]:
    """Whose it may be, the likeliest first; no one's if it is a bystander's."""
    named = [
        (s, e, who.name) for s, e, who in canon.lore.find_names(prompt) if who.name in canon.cast
    ]
    adjective = prompt[: mention.end].endswith("ed") or any(q.suffix for q in mention.qualities)
    for start, _, name in named:  # "blue-eyed Mara"
        if adjective and re.fullmatch(r" (?:[\w-]+ )?", prompt[mention.end : start]):
            return [name]
    earlier = [place for place in named if place[1] <= mention.start]
    since, nearest = earlier[-1][1:] if earlier else (0, None)
    between = prompt[since : mention.start]
    line = tokens(between)
    pronoun = any(token.word in {"her", "his", "she", "he"} for token in line[-3:])
    if named and _is_a_bystanders(prompt, mention, between, pronoun, follows_name=bool(nearest)):
        return []
    if nearest and not pronoun and not re.search(r"[.;\n]", between):
        together = len(earlier) > 1 and prompt[earlier[-2][1] : earlier[-1][0]].strip() in (
            "and",
            "&",
        )
        if not together:
            return [nearest]
    return list(dict.fromkeys([*([nearest] if nearest else []), *canon.cast]))


def _is_a_bystanders(
    prompt: str, mention: Mention, between: str, pronoun: bool, *, follows_name: bool
) -> bool:
    after = tokens(prompt[mention.end : mention.end + 40])[:1]
    if after and after[0].word in words.BEINGS:  # "a blue-eyed stranger"
        return not (follows_name and SAME_PERSON.match(between))
    for token in reversed(tokens(between)):
        if token.word in {".", ";", "\n"}:
            break
        if token.word.removesuffix("'s") in words.BEINGS:
            if follows_name and SAME_PERSON.match(between[: token.start]):
                return False
            # In "Mara greets a sailor, her eyes blue", the comma hands the sentence back.
            return not (pronoun and "," in between[token.end :])
    return False
