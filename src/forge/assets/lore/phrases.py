"""Find the qualities that stand right beside a thing: in "long, icy blue hair", two of them."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from forge.assets.lore import vocabulary as words

TOKEN = re.compile(r"[^\W_]+(?:-(?!eyed|haired|skinned)[^\W_]+)*|['\u2019]s\b|[.,;:!?()\n/]")
MOST_ADJECTIVES, MOST_UNKNOWN_ADJECTIVES = 8, 2


class Token(NamedTuple):
    word: str
    start: int
    end: int


class Quality(NamedTuple):
    families: frozenset[str]
    wording: str
    start: int = 0


class Mention(NamedTuple):
    word: str
    start: int  # of the adjectives before it
    end: int
    qualities: dict[str, Quality]  # by dimension
    negated: bool

    @property
    def noun(self) -> str:
        return words.family(self.word)


def tokens(text: str) -> list[Token]:
    return [Token(it[0].lower().replace("\u2019", "'"), *it.span()) for it in TOKEN.finditer(text)]


def mentions(text: str, nouns: Collection[str] = words.NOUNS) -> list[Mention]:
    line, found = tokens(text), []
    for at, (word, _, end) in enumerate(line):
        following = line[at + 1].word if line[at + 1 : at + 2] else ""
        if word not in nouns or following in words.COMPOUNDS or following in words.GARMENTS:
            continue
        first = _phrase_start(line, at)
        said = _qualities(text, line[first:at]) | _qualities(text, _predicate(line, at))
        said.pop("side", None)
        if words.family(word) in words.MARKS:  # In "a scar over her left eye", the side is its own.
            clause = re.split(r"[,.;]", text[end : end + 25])[0]
            if side := qualities_in(clause).get("side"):
                said["side"] = side._replace(start=end + side.start)
        end = max([end, *(it.start + len(it.wording) for it in said.values())])
        found.append(Mention(word, line[first].start, end, said, _negated(line, first)))
    return found


def qualities_in(text: str) -> dict[str, Quality]:
    """The qualities of a text that is all about one thing, less those that it denies."""
    line = tokens(text)
    return _qualities(text, [it for at, it in enumerate(line) if not _negated(line, at)])


def _meaning(word: str) -> tuple[str, frozenset[str]] | None:
    """A compound means what it ends in: jet-black is black, red-rimmed is nothing."""
    parts = re.sub("-colou?red$", "", word).split("-")
    for dimension, table in words.QUALITIES.items():
        if word in table or parts[-1] in table:
            return dimension, frozenset().union(*(table.get(it, ()) for it in (word, *parts)))
    return None


def _qualities(text: str, line: Sequence[Token]) -> dict[str, Quality]:
    found: dict[str, Quality] = {}
    for at, (word, start, end) in enumerate(line):
        if meaning := _meaning(word):
            dimension, families = meaning
            if earlier := found.get(dimension):
                start, families = earlier.start, earlier.families | families
            elif dimension == "colour" and at and line[at - 1].word in words.SHADES:
                start = line[at - 1].start
            found[dimension] = Quality(families, text[start:end].lower(), start)
    return found


def _phrase_start(line: Sequence[Token], noun: int) -> int:
    """Walk back over the noun's adjectives, as far as the last one that is known."""
    first, unknown = noun, 0
    for at in range(noun - 1, max(-1, noun - 1 - MOST_ADJECTIVES), -1):
        word = line[at].word
        if _meaning(word) or (word in words.SHADES and at + 1 == first):
            first = at
        elif word in (",", "and", "or"):
            # "long, black hair" goes on; "dressed in black, long hair" does not.
            before = [it.word for it in line[max(0, at - 2) : at]]
            if not (at + 1 < noun and before and _meaning(before[-1])) or before[0] == "in":
                break
        elif word in words.GARMENTS and at + 1 == noun:
            first = at  # An oilskin coat
        elif word in words.FUNCTION_WORDS or word in words.NOUNS or not word[0].isalnum():
            break
        else:
            unknown += 1
            if unknown > MOST_UNKNOWN_ADJECTIVES:
                break
    return first


def _predicate(line: Sequence[Token], noun: int) -> Sequence[Token]:
    """As in "her eyes are a pale blue"."""
    verb, *rest = line[noun + 1 : noun + 2 + MOST_ADJECTIVES] or [line[noun]]
    stops = (n for n, it in enumerate(rest) if not (_meaning(it.word) or it.word in words.FILLERS))
    return rest[: next(stops, len(rest))] if verb.word in ("is", "are", ":") else []


def _negated(line: Sequence[Token], at: int) -> bool:
    return any(it.word in words.NEGATIONS for it in _clause(line[max(0, at - 3) : at]))


def _clause(before: Sequence[Token]) -> Sequence[Token]:
    breaks = [n for n, it in enumerate(before) if not it.word[0].isalnum() or it.word == "but"]
    return before[breaks[-1] + 1 :] if breaks else before
