"""What a vision model's answer says of one fact."""

import re

from forge.assets.lore import vocabulary as words
from forge.assets.lore.model import Fact
from forge.assets.lore.phrases import Quality, mentions, qualities_in

HIDDEN = re.compile(
    r"(not|n't|cannot|unable to) (be |clearly )*"
    r"(visible|seen?|shown?|tell|determine|make out|clear)"
    r"|\b(no|none|hidden|closed|obscured|unclear|unknown|out of frame|n/a)\b",
    re.IGNORECASE,
)
OUT_OF_SIGHT = re.compile(r"visible|\bseen?\b|tell|hidden|obscured|frame|unclear|shown", re.I)
NOTHING = re.compile(r"\b(?:nothing|none|no|not|bare\w*)\b|n't\b", re.IGNORECASE)
# Models call a coat a jacket, a uniform or a tunic, but not one of these.
UNMISTAKABLE = {"dress", "armour"}
MARKS = {"scar", "tattoo", "eyepatch", "beard", "glasses", "wings"}
PRESENCE = "presence"


def compared(answer: str, fact: Fact) -> dict[str, bool]:
    """For each aspect of the fact that the answer speaks of, whether the two agree."""
    said = mentions(answer, words.NOUNS | fact.nouns)
    own = [it for it in said if it.noun == fact.noun]
    there = [it for it in own if not it.negated]
    if fact.forbidden:
        if any(_has_all(it.qualities, fact) for it in there):
            return {PRESENCE: False}
        # A list that lacks it shows nothing, unless it is a thing that such a list would hold.
        listed = said or (NOTHING.search(answer) and not OUT_OF_SIGHT.search(answer))
        return {PRESENCE: True} if listed and (fact.noun in words.NOUNS or fact.aliases) else {}
    denied = (own and not there) or re.fullmatch(r"(?i)\W*(?:no|none|nowhere)\W*", answer)
    if fact.noun in MARKS and denied and not OUT_OF_SIGHT.search(answer):
        return {PRESENCE: False}
    worn = {it.noun for it in said if it.noun in words.GARMENTS and not it.negated}
    if fact.noun in words.GARMENTS and worn and not there and UNMISTAKABLE & {*worn, fact.noun}:
        return {PRESENCE: False}
    found = {PRESENCE: True} if there and not HIDDEN.search(answer) else {}
    alike = words.LOOKS_LIKE.get(fact.noun, {})
    for dimension, value in fact.qualities.items():
        fitting = value.families.union(*(alike.get(it, ()) for it in value.families))
        if seen := _seen(answer, fact, dimension):
            found[dimension] = any(it & fitting for it in seen)
    return found


def aspects(fact: Fact) -> list[str]:
    """What must be compared for the fact to count as checked."""
    return [PRESENCE] if fact.forbidden or not fact.qualities else list(fact.qualities)


def _has_all(given: tuple[Quality, ...], fact: Fact) -> bool:
    have = {it.dimension: it.families for it in given}
    return all(it.families & have.get(key, frozenset()) for key, it in fact.qualities.items())


def _seen(answer: str, fact: Fact, dimension: str) -> list[frozenset[str]]:
    """The values given to the thing asked about; failing those, any given to nothing else."""
    said = mentions(answer, words.NOUNS | fact.nouns)
    bound = [(m, q) for m in said for q in m.qualities if q.dimension == dimension]
    if own := [q.families for m, q in bound if m.noun == fact.noun and not m.negated]:
        return own
    if fact.garment or fact.noun == "clothes":  # One's coat is another's shirt.
        tops = {*words.GARMENTS, "shirt", "clothes"}
        if worn := [q.families for m, q in bound if m.noun in tops and not m.negated]:
            return worn
    for _, quality in bound:
        answer = answer[: quality.start].ljust(quality.end) + answer[quality.end :]
    if HIDDEN.search(answer):
        return []
    # The answer may repeat where the person stands, which is not the side of their scar.
    answer = re.sub(
        r"(?i)\b(?:person|one|man|woman) (?:\w+ )?(?:on|from) the (?:left|right)", "", answer
    )
    pieces = (qualities_in(piece) for piece in re.split(r",|;| and ", answer))
    return [q.families for piece in pieces for q in piece if q.dimension == dimension]
