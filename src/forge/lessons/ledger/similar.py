"""Ids and titles that are spelled nearly alike: what `--strict` refuses, and "did you mean"."""

import heapq
import re
from collections.abc import Iterable
from difflib import SequenceMatcher
from functools import lru_cache

from forge.lessons.ledger.file import Block

MOST = 5
_FILLER = {"a", "an", "and", "the", "of", "on", "in", "to", "is", "for", "with", "when", "at"}
_WORD = re.compile(r"[^\W_]+")


@lru_cache(maxsize=100_000)
def _stem(word: str) -> str:
    return re.sub(r"(?<=...)(?:ing|ed|es|s|e)$", "", word)


def _stems(text: str) -> set[str]:
    return {_stem(word) for word in _WORD.findall(text.casefold()) if word not in _FILLER}


def close_ids(id: str, title: str, blocks: Iterable[Block]) -> tuple[str, ...]:
    """Ids that share most words with `id`, are a typo away, or have nearly the same title."""
    id_words, title_words, spelling = _stems(id), _stems(title), id.casefold()
    pairs = {spelling[n : n + 2] for n in range(len(spelling) - 1)}
    scores: dict[str, float] = {}
    spelled_alike: list[tuple[float, str]] = []
    for block in blocks:
        if not block.id:
            continue
        words, other = _stems(block.id), block.id.casefold()
        by_id = 1.0 if words and words == id_words else _overlap(id_words, words, 2)
        by_title = _overlap(title_words, _stems(block.title), 3)
        if by_id >= 0.5 or by_title >= 0.6:
            scores[block.id] = max(by_id, by_title)
        shared = sum(map(other.__contains__, pairs))
        spelled_alike.append((shared / (len(other) + len(spelling)), block.id))
    # Comparing spellings is slow, so only the likeliest are compared.
    for _, known in heapq.nlargest(20, spelled_alike):
        ratio = SequenceMatcher(None, _letters(id), _letters(known)).ratio()
        if ratio >= 0.85:
            scores[known] = max(ratio, scores.get(known, 0))
    return tuple(heapq.nlargest(MOST, scores, key=scores.__getitem__))


def _letters(id: str) -> str:
    return "".join(_WORD.findall(id.casefold()))


def _overlap(ours: set[str], theirs: set[str], least: int) -> float:
    shared = len(ours & theirs)
    return shared / len(ours | theirs) if shared >= least else 0.0
