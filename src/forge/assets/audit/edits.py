"""The few edits to a prompt that are certain to leave it whole. Any other is left to a model."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from forge.assets.lore import vocabulary as words
from forge.assets.lore.canon import Canon
from forge.assets.lore.model import Fact
from forge.assets.lore.phrases import Mention, Quality, mentions, tokens

CLAUSE_ENDS = r"\s*(?:[,.;\n]|$)"
WORN = re.compile(
    r"(?:(?P<comma>,)\s*| )(?P<link>(?:(?:and|with|wearing|in) )*)(?:(?:an?|the|her|his) )?"
    r"(?P<adjectives>(?:[\w-]+ ){0,3})$",
    re.IGNORECASE,
)


class Edit(NamedTuple):
    start: int
    end: int
    text: str


def other_quality(prompt: str, mention: Mention, quality: Quality, fact: Fact) -> Edit | None:
    """The lore's word in place of the prompt's."""
    right = fact.qualities[quality.dimension]
    spans = [(it.start, it.end) for it in mention.qualities]
    others = [
        it.word
        for it in tokens(prompt[mention.start : mention.end])
        if it.word[0].isalnum()
        and not any(start <= mention.start + it.start < end for start, end in spans)
    ]
    # "Flowing" hair cannot be cropped, nor can a braid, and bald hair has no colour.
    if quality.dimension in ("length", "texture") and (
        others != [mention.noun] or "bald" in right.families | quality.families
    ):
        return None
    # In "sky-blue like her coat" and "blue and gold", more hangs on the word than the colour.
    said, after = prompt[quality.start : quality.end], prompt[quality.end :]
    if re.search(r"\b(?:and|or)\b|/", said) or re.match(r",? (?:as|like|that match)", after):
        return None
    if any(
        it is not quality and quality.start <= it.start < quality.end for it in mention.qualities
    ):
        return None
    # "Eyes an icy blue" become "eyes green".
    article = quality.start > mention.end and re.search(r"\ban? $", prompt[: quality.start])
    start = article.start() if article else quality.start
    return Edit(start, quality.end, right.wording + quality.suffix)


def other_thing(prompt: str, mention: Mention, fact: Fact) -> Edit | None:
    """One whole garment for another, where no word of the old one would stay behind."""
    opens = re.search(r"\b(?:an?|the|her|his) $", prompt[: mention.start], re.IGNORECASE)
    closes = re.match(rf"{CLAUSE_ENDS}| (?:at|on|in|by|under|and)\b", prompt[mention.end :])
    plain = not re.match(r"(?i)(?:an?|the) ", fact.wording) and not fact.plural
    return Edit(mention.start, mention.end, fact.wording) if opens and closes and plain else None


def removal(prompt: str, mention: Mention, canon: Canon) -> Edit | None:
    """A forbidden thing goes only with its whole phrase, and only if nothing leans on that."""
    if not re.match(CLAUSE_ENDS, prompt[mention.end :]):
        return None
    before = prompt[: mention.start]
    ends = {end for _, end, _ in canon.lore.find_names(before)} | {
        it.end for it in mentions(before)
    }
    for start in sorted({*ends, before.rfind(",")} - {-1}, reverse=True)[:2]:
        if not (lead := WORN.fullmatch(before, start)):
            continue
        adjectives = lead["adjectives"].lower().split()
        whole = lead["link"] or (lead["comma"] and not adjectives)
        # After "wearing a hat" in a list, the next thing would lose its verb.
        listed = "wearing" in lead["link"] and mentions(prompt[mention.end :])
        if whole and not listed and words.FUNCTION_WORDS.isdisjoint(adjectives):
            return Edit(start, mention.end, "")
    return None


def applied(prompt: str, edits: Iterable[Edit]) -> str:
    edge = len(prompt)
    for start, end, text in sorted(set(edits), key=lambda it: (it.end, -it.start), reverse=True):
        if end <= edge:
            before = prompt[:start]
            if text:
                article = "n" if text[0].lower() in "aeiou" else ""
                before = re.sub(r"\b([Aa])n?(\s)$", rf"\1{article}\2", before)
            prompt, edge = before + text + prompt[end:], min(start, len(before))
    return prompt
