"""Find what a text says about a thing: in "her long, icy blue eyes", a colour and a length."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from forge.assets.lore import vocabulary as words

TOKEN = re.compile(r"[^\W_]+(?:[-'][^\W_]+)*|[.,;:!?()=\n/]")
JOINERS = {",", "and", "or", "/"}
MOST_UNKNOWN_ADJECTIVES = 2
HAIR_WORDS = {
    "redhead": "red",
    "redheaded": "red",
    "brunette": "brown",
    "bald": "bald",
} | dict.fromkeys(("blond", "blonde"), "blonde")


class Token(NamedTuple):
    word: str
    start: int
    end: int


@dataclass(frozen=True)
class Quality:
    dimension: str
    families: frozenset[str]
    start: int
    end: int
    suffix: str = ""  # what a replacement needs in order to stand in its place


@dataclass(frozen=True)
class Mention:
    noun: str  # its family
    start: int  # of the adjectives before it
    end: int
    qualities: tuple[Quality, ...]
    negated: bool


def tokens(text: str) -> list[Token]:
    found = []
    for match in TOKEN.finditer(text.replace("\u2019", "'")):
        word, (start, end) = match[0].lower(), match.span()
        first, _, last = word.rpartition("-")
        if first and last.endswith("ed") and last in words.BODY:  # blue-eyed
            cut = end - len(last)
            found += [Token(first, start, cut - 1), Token(last, cut, end)]
        else:
            found.append(Token(word, start, end))
    return found


def mentions(text: str, nouns: Mapping[str, frozenset[str]] = words.NOUNS) -> list[Mention]:
    line, found = tokens(text), []
    for index, token in enumerate(line):
        following = line[index + 1].word if index + 1 < len(line) else ""
        if token.word not in nouns or following in words.COMPOUNDS or following in words.GARMENTS:
            continue
        first, noun = _phrase_start(line, index, nouns), min(nouns[token.word])
        before = [q for q in _qualities(line[first:index]) if q.dimension != "side"]
        if noun == "hair" and not before and index and line[index - 1].word == "dark":
            before = [Quality("colour", frozenset({"black", "brown"}), *line[index - 1][1:])]
        qualities = (*before, *_qualities(_predicate(line, index)), *_side(line, index))
        found.append(Mention(noun, line[first].start, token.end, qualities, _negated(line, first)))
    if "hair" in nouns:
        found += _hair_words(line, found)
    return found


def qualities_in(text: str) -> list[Quality]:
    """The qualities of a text that is all about one thing, less those that it denies."""
    line = tokens(text)
    return _qualities([token for index, token in enumerate(line) if not _negated(line, index)])


def _meaning(word: str) -> tuple[str, frozenset[str]] | None:
    """A compound means what it ends in: jet-black is black, red-rimmed is nothing."""
    parts = word.removesuffix("-coloured").removesuffix("-colored").split("-")
    for dimension, table in words.QUALITIES.items():
        if word in table:
            return dimension, table[word]
        if parts[-1] in table:
            return dimension, frozenset().union(*(table.get(part, ()) for part in parts))
    return None


def _qualities(line: Sequence[Token]) -> list[Quality]:
    found: dict[str, Quality] = {}
    for index, token in enumerate(line):
        if not (meaning := _meaning(token.word)):
            continue
        dimension, families = meaning
        shaded = dimension == "colour" and index and line[index - 1].word in words.SHADES
        start = line[index - 1].start if shaded else token.start
        if earlier := found.get(dimension):
            start, families = earlier.start, earlier.families | families
        found[dimension] = Quality(dimension, families, start, token.end)
    return list(found.values())


def _phrase_start(line: Sequence[Token], noun: int, nouns: Mapping[str, frozenset[str]]) -> int:
    """Walk back over the noun's adjectives, as far as the last one that is known."""
    first, unknown = noun, 0
    for index in range(noun - 1, max(-1, noun - 12), -1):
        word = line[index].word
        if _meaning(word) or (word in words.SHADES and index + 1 == first):
            first = index
        elif word in JOINERS:
            # "long, black hair" goes on; "dressed in black, long hair" does not.
            listed = index and index + 1 < noun and _meaning(line[index - 1].word)
            if not listed or (index > 1 and line[index - 2].word in {"in", "is", "are", "of"}):
                break
        elif (
            word in words.FUNCTION_WORDS
            or word in words.BEINGS
            or word in nouns
            or word in words.NOUNS
            or word.endswith("'s")
            or not word[0].isalnum()
            or (unknown := unknown + 1) > MOST_UNKNOWN_ADJECTIVES
        ):
            break
    return first


def _predicate(line: Sequence[Token], noun: int) -> Sequence[Token]:
    """The adjectives after a noun: "eyes are a pale blue", "hair: black", "her eyes blue,"."""
    start = noun + 1
    while start < len(line) and line[start].word in words.LINKS:
        start += 1
    end = start
    for index, token in enumerate(line[start : start + 8], start):
        if meaning := _meaning(token.word):
            following = line[index + 1].word if index + 1 < len(line) else "."
            closes = following in words.FUNCTION_WORDS or not following[0].isalnum()
            if closes and meaning[0] != "side":  # Otherwise it belongs to the next noun.
                end = index + 1
        elif token.word not in words.SHADES and not (token.word in JOINERS and end > start):
            break
    return line[start:end]


def _side(line: Sequence[Token], noun: int) -> list[Quality]:
    """In "a scar over her left eye", the side is the scar's."""
    if not words.BODY.get(line[noun].word, frozenset()) & {"scar", "tattoo", "eyepatch"}:
        return []
    after = line[noun + 1 : noun + 6]
    stop = next((n for n, t in enumerate(after) if not t.word[0].isalnum()), len(after))
    return [quality for quality in _qualities(after[:stop]) if quality.dimension == "side"]


def _hair_words(line: Sequence[Token], found: Sequence[Mention]) -> Iterator[Mention]:
    """Words that speak of hair without naming it."""
    taken = {
        at for it in found for quality in it.qualities for at in range(quality.start, quality.end)
    }
    for index, (word, start, end) in enumerate(line):
        meaning = _meaning(HAIR_WORDS.get(word, ""))
        following = line[index + 1].word if index + 1 < len(line) else ""
        if meaning and start not in taken and following not in {"wood", "eagle", "ale"}:
            quality = Quality(*meaning, start, end, "-haired")
            yield Mention("hair", start, end, (quality,), _negated(line, index))


def _negated(line: Sequence[Token], index: int) -> bool:
    fillers = {
        "a",
        "an",
        "the",
        "her",
        "his",
        "their",
        "of",
        "any",
        "wearing",
        "have",
        "in",
        "with",
    }
    for token in reversed(line[max(0, index - 3) : index]):
        if token.word not in fillers:
            return token.word in words.NEGATIONS
    return False
