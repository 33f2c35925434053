"""The lessons that quote, as the mistake, the very code or command that is about to be used."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial

from forge.lessons.ledger.known import KnownLesson
from forge.lessons.search.words import gist

Quote = tuple[str, ...]

_TOKEN = re.compile(r"(?<![\w-])--?[a-zA-Z][\w-]*+|\w++")
_STRING = re.compile(r"""'[^'\n]*+'|"[^"\n]*+"|<\w+>""")
# In backticks, or what can only be code: a.b, a=b, a command with a flag, CAPITAL WORDS, aB, a_b.
_CODE = re.compile(
    r"""`([^`\n]{1,200})`
    | (?<![\w./-])( \w\w++(?:[.=][^\W\d]\w++)++(?!/) | [a-z]++(?:\ [a-z]++)?(?:\ --?[a-z][\w-]*+)++
    | (?:[A-Z]{3,}+\ )++[A-Z]{3,}+\b | [A-Za-z][a-z]++[A-Z]\w++ | [a-z]++_\w++
    | --[a-z][\w-]++ )""",
    re.X,
)
_FORBIDS = re.compile(
    r"\b(?:never|do(?:n't|n\u2019t| not)|must not|avoid|forbid\w*|bans?|no|instead of|rather than)"
    r"\b((?:`[^`\n]*+`|[^`\n]){1,200}?)(?=[.,;:] |\.?$| unless | without | instead)",
    re.I | re.M,
)
_OUTRIGHT = re.compile(r" (?:(?:use|call|run|import) )?`?\w+(?:\(\))?`?(?: (?:on|in|for) .*)?")
_ARGUMENT = re.compile(
    r"\b(\w++) ?[=:] ?([Tt]rue|[Ff]alse|None)\b|\b([A-Z]\w++|async\b)(?! ?=)|\.(\w++)\("
)
_FILLER = {"use", "run", "ran", "used", "using", "with", "the", "a", "and", "to", "of", "pass"}
NEAR, LONG_NAME = 8, 11


def warning_of(code: str, known: Sequence[KnownLesson]) -> list[KnownLesson]:
    places: dict[str, list[int]] = {}
    for n, token in enumerate(_TOKEN.findall(code)):
        places.setdefault(token, []).append(n)
        # `--force` also stands for `-f`.
        if token.startswith("--") and token.count("-") == 2:
            places.setdefault(token[1:3], []).append(n)
    holds = cache(partial(_holds, places))
    quoting = (it for it in known if any(map(holds, _quotes(it.text))))
    scored = sorted(((_score(it, holds), it) for it in quoting), key=lambda it: -it[0])
    return [lesson for score, lesson in scored if score >= 2]


def _score(lesson: KnownLesson, holds: Callable[[Quote], bool]) -> int:
    """2 for each quote of several words, a long name, or one that is forbidden outright; else 1."""
    advice = "\n".join([lesson.remedy, *(it.text for it in lesson.free)])
    clauses = _FORBIDS.findall(advice)
    forbidden = {it for clause in clauses for it in _quotes(clause)}
    outright = {it for clause in clauses if _OUTRIGHT.fullmatch(clause) for it in _quotes(clause)}
    # The title of a free-form lesson is as often its advice.
    told = f"{'' if lesson.free else lesson.title}\n{lesson.cause}"
    wrong = forbidden | set(_quotes(told))
    found = set(filter(holds, wrong))
    for remedy in map(set, filter(holds, set(_quotes(advice)) - wrong)):
        if not any(remedy <= set(it) for it in wrong):
            # It excuses what it adds to or goes with. What it replaces is still wrong beside it.
            found = {
                it
                for it in found
                if not remedy >= set(it) and (it in forbidden or remedy & set(it))
            }
    return sum(1 + (len(it) > 1 or it in outright or len(it[0]) >= LONG_NAME) for it in found)


def _quotes(text: str) -> Iterator[Quote]:
    return filter(None, (_quote(*it) for it in _CODE.findall(text)))


@cache
def _quote(ticked: str, bare: str) -> Quote:
    """Without what differs from one use to the next: texts, variables and a command's operands."""
    called, _, given = gist(_STRING.sub(" ", ticked or bare)).partition("(")
    words = [it for it in _TOKEN.findall(called) if ticked or it not in _FILLER]
    if telling := [it for found in _ARGUMENT.findall(given) for it in found if it]:
        return (*words[-1:], *telling)
    last_flag = max((n for n, it in enumerate(words) if it[0] == "-"), default=len(words))
    return tuple(it for it in words[: last_flag + 1] if not it.isdigit())


def _holds(places: dict[str, list[int]], quote: Quote) -> bool:
    """Its words are there in its order, and close together."""
    ends: set[int] | None = None
    for word in quote:
        found = places.get(word, [])
        if word.startswith("--"):
            found = found + places.get(word[1:3], [])
        ends = {n for n in found if ends is None or not ends.isdisjoint(range(n - NEAR, n))}
        if not ends:
            return False
    return True
