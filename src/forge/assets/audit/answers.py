"""What a vision model's answer says of one fact."""

import re

from forge.assets.lore import vocabulary as words
from forge.assets.lore.model import Fact
from forge.assets.lore.phrases import Mention, Quality, mentions, qualities_in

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
PRESENCE = "presence"


def compared(answer: str, fact: Fact) -> dict[str, bool]:
    """For each aspect of the fact that the answer speaks of, whether the two agree."""
    said = mentions(answer, {*words.NOUNS, *fact.nouns})
    own = [it for it in said if it.word in fact.nouns]
    there = [it for it in own if not it.negated]
    if fact.forbidden:
        if any(fact.covers(it.qualities) for it in there):
            return {PRESENCE: False}
        # A list that lacks it shows nothing, unless it is a thing that such a list would hold.
        listed = said or (NOTHING.search(answer) and not OUT_OF_SIGHT.search(answer))
        return {PRESENCE: True} if listed and (fact.noun in words.NOUNS or fact.aliases) else {}
    denied = (own and not there) or re.fullmatch(r"(?i)\W*(?:no|none|nowhere)\W*", answer)
    if fact.noun in words.MARKS and denied and not OUT_OF_SIGHT.search(answer):
        return {PRESENCE: False}
    worn = {it.noun for it in said if it.noun in words.GARMENTS and not it.negated}
    if fact.noun in words.GARMENTS and worn and not there and UNMISTAKABLE & {*worn, fact.noun}:
        return {PRESENCE: False}
    found = {PRESENCE: True} if there and not HIDDEN.search(answer) else {}
    for dimension in fact.qualities:
        if seen := _seen(answer, said, fact, dimension):
            found[dimension] = any(fact.agrees(dimension, it) for it in seen)
    return found


def aspects(fact: Fact) -> list[str]:
    """What must be compared for the fact to count as checked."""
    return [PRESENCE] if fact.forbidden or not fact.qualities else list(fact.qualities)


def _seen(answer: str, said: list[Mention], fact: Fact, dimension: str) -> list[Quality]:
    """The values given to the thing asked about; failing those, any given to nothing else."""
    bound = [it for it in said if dimension in it.qualities]
    # One's coat is another's shirt.
    tops = {*words.GARMENTS, "shirt", "clothes"} if fact.garment or fact.noun == "clothes" else ()
    for nouns in (fact.nouns, tops):
        if own := [it.qualities[dimension] for it in bound if it.word in nouns and not it.negated]:
            return own
    for it in bound:
        answer = answer[: it.start].ljust(it.end) + answer[it.end :]
    if HIDDEN.search(answer):
        return []
    # The answer may repeat where the person stands, which is not the side of their scar.
    answer = re.sub(
        r"(?i)\b(?:person|one|man|woman) (?:\w+ )?(?:on|from) the (?:left|right)", "", answer
    )
    pieces = (qualities_in(piece) for piece in re.split(r",|;| and ", answer))
    return [it[dimension] for it in pieces if dimension in it]
