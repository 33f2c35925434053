"""Whose a thing in a prompt is, with no model. It is sure only if the words leave no choice."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import dropwhile, takewhile

from forge.assets.lore import vocabulary as words
from forge.assets.lore.canon import Canon
from forge.assets.lore.phrases import Mention, mentions, tokens

PRONOUNS = {"her", "his", "she", "he"}
ARTICLES = {"a", "an", "the"}
# What stands for another thing of the same person's, and what is left of "Mara's".
THING, POSSESSIVE = "0", "s"
PUTS_ON = words.WEARING | {"in", "with", "under", "her", "his", POSSESSIVE}
LINKS = PUTS_ON | ARTICLES | PRONOUNS | {"and", "has", "is", "was", THING}
# One is on, in or under a place, and hardly ever a person.
PLACES = re.compile(r"(?:on|in|inside|under|through|across|along|into|at the|by the)(?: \S+){1,4}")
SUBJECT = re.compile(r"\W*(?:an?|the|she|he)\b(?: (?!with\b|in\b)[\w-]+){0,2}", re.IGNORECASE)
APPOSITION = re.compile(r"(?:,| is| as) (?:an?|the)(?: (?!with\b|in\b)[\w-]+){1,3}")


@dataclass(frozen=True)
class Owners:
    names: tuple[str, ...] = ()  # whose it may be, the likeliest first
    sure: bool = False
    # It is on someone with no name, as in "a blue-eyed baker".
    other: bool = False


def owners_of(prompt: str, mention: Mention, canon: Canon) -> Owners:
    named = [it for it in canon.lore.find_names(prompt) if it[2].name in canon.cast]
    earlier = [it for it in named if it[1] <= mention.start]
    between = prompt[earlier[-1][1] if earlier else 0 : mention.start]
    if prompt[: mention.end].endswith("ed") or any(it.suffix for it in mention.qualities):
        for start, _, who in named:
            if re.fullmatch(r",? (?:[\w-]+ed )?", prompt[mention.end : start]):
                return Owners((who.name,), sure=True)
        following = next((it.word for it in tokens(prompt[mention.end :][:40])), ".")
        if earlier and (between == " the " or APPOSITION.fullmatch(f"{between}x")):
            return Owners((earlier[-1][2].name,), sure=True)
        if following[0].isalnum() and following not in words.FUNCTION_WORDS:
            return Owners(other=bool(named))
    between = _without_things(between)
    skipped = APPOSITION.match(between) if earlier else None if named else SUBJECT.match(between)
    clauses = re.split(r"[,.;\n]", between[skipped.end() if skipped else 0 :])
    *before, last = ([it.word for it in tokens(text) if it.word[0].isalnum()] for text in clauses)
    if any(it in words.BEINGS | {"who", "whose"} for clause in (*before, last) for it in clause):
        return Owners()
    attached = _leads_to_it(last, follows_name=bool(earlier and not before))
    alone = all(_brings_nobody(it, bool(earlier) and not n) for n, it in enumerate(before))
    pronoun = not PRONOUNS.isdisjoint(last[-3:])
    worn = mention.noun in words.BODY or not PUTS_ON.isdisjoint(last) or {*last} <= LINKS
    if not (worn and (pronoun or (attached and alone))):
        return Owners()
    nearest = [earlier[-1][2].name] if earlier else []
    together = len(earlier) > 1 and prompt[earlier[-2][1] : earlier[-1][0]].strip() in ("and", "&")
    if attached and nearest and not (before or together or (pronoun and len(earlier) > 1)):
        return Owners(tuple(nearest), sure=True)
    names = tuple(dict.fromkeys([*nearest, *canon.cast]))
    return Owners(names, sure=attached and alone and len(names) == 1)


def _without_things(text: str) -> str:
    # By sentence, since the same ones come before each of a long prompt's things.
    return "".join(map(_sentence_without_things, re.split(r"(?<=[.;])", text)))


@lru_cache(maxsize=1024)
def _sentence_without_things(text: str) -> str:
    for it in sorted(mentions(text), key=lambda it: -it.start):
        text = f"{text[: it.start]}{THING}{text[max([it.end, *(q.end for q in it.qualities)]) :]}"
    return text


def _leads_to_it(clause: Sequence[str], follows_name: bool) -> bool:
    """Whether it is no more than a verb, a place, linking words, and the thing's adjectives."""
    verb = clause[1:] and clause[0] not in LINKS and (follows_name or clause[0].endswith("ing"))
    if verb and (PLACES.match(" ".join(clause[1:])) or clause[1] in PUTS_ON | {THING}):
        clause = clause[1:]
    wears = max((n for n, it in enumerate(clause) if it == "in" or it in words.WEARING), default=0)
    if PLACES.fullmatch(" ".join(clause[:wears])):
        clause = clause[wears:]
    links = list(takewhile(LINKS.__contains__, clause))
    adjectives = clause[len(links) :]
    plain = (words.FUNCTION_WORDS | LINKS).isdisjoint(adjectives)
    return not adjectives or (bool(links) and plain and len(adjectives) <= 2)


def _brings_nobody(clause: Sequence[str], follows_name: bool) -> bool:
    """As "at the harbour", "standing" and "with red hair" do not."""
    if clause and clause[-1] == THING:
        return _leads_to_it(clause[:-1], follows_name)
    rest = list(dropwhile(lambda it: it not in words.FUNCTION_WORDS | LINKS, clause))
    opening = len(clause) - len(rest)
    return opening <= (1 if follows_name else 3) and (
        not rest or bool(PLACES.fullmatch(" ".join(rest)))
    )
