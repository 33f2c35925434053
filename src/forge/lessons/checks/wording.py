"""`lessons-md-wording`: a root cause that gives none, and an id that is not kebab-case."""

import re
from collections.abc import Iterator

from forge.lessons.ledger.lesson import Lesson
from forge.lessons.ledger.text import shorten
from forge.lessons.search.words import tokens

_EMPTY = """bug bugs issue problem wrong broken broke mistake unknown unclear sure idea know don
something things thing stuff code work works worked working didn doesn wasn see above pr commit
ticket root resolved solved done todo went happened weird"""
_A_FIX = re.compile(
    r"(?:(?:i|we)(?: have|'ve)? )?(?:just )?(?:fixed|resolved|solved|patched|corrected)"
    r" (?:it|this|that|the|a|an|by|in|with)\b",
    re.I,
)
_A_REASON = re.compile(r"\b(?:because|since|caused?|due to|which|so|was|were|had)\b", re.I)


def slips(lesson: Lesson) -> Iterator[str]:
    kebab = "-".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "-", lesson.id).lower()))
    if lesson.id != kebab:
        yield f"the id is not kebab-case, as {kebab or 'worker-fork-race'} is"
    cause = lesson.root_cause
    tells_the_fix = _A_FIX.match(cause) and not _A_REASON.search(cause)
    if cause != "tbd" and (tells_the_fix or len(set(tokens(cause)) - set(_EMPTY.split())) < 2):
        yield f'the root cause, "{shorten(cause, 60)}", gives none. Write "cause was X because Y"'
