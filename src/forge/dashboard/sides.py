"""A difference as its two sides. They are read from its sentence, so every stored run has them."""

import re
from collections import defaultdict
from typing import NamedTuple

from forge.behaviour.difference import LONGEST_SHOWN

LONGEST = 1000
REVISIONS, MOMENTS = ("The good revision", "The fix"), ("At the hand-off", "After the fix")
# A field's name holds no quote, so a colon within a request's body or a value is passed over.
FIELD = r'(?P<asked>.+?): (?P<part>[^"]+?)'
ASKED, GOOD, FIX = "(?P<asked>.+?): ", "(?P<good>.+)", "(?P<fix>.+)"
SENTENCES = {
    rf"{ASKED}the fix answers {FIX}, and the good revision {GOOD}": REVISIONS,
    rf"{ASKED}the fix (?P<part>sends) {FIX} where the good revision sends {GOOD}": REVISIONS,
    rf"{ASKED}the page lacks {GOOD} \((?P<part>in [^)]+)\)(?:, and has {FIX})?": REVISIONS,
    rf"{FIELD} is {FIX}, where the good revision gives {GOOD}": REVISIONS,
    rf"{FIELD} is gone; the good revision gives {GOOD}": REVISIONS,
    rf"{FIELD} has (?P<fix>\d+)(?P<unit> items), not (?P<good>\d+)(?P<more>, and .+)?": REVISIONS,
    r"(?P<asked>.+?): (?P<part>after the same requests, .+?) "
    rf"holds {FIX}, and in the good revision {GOOD}": REVISIONS,
    r'(?P<asked>.+): (?P<part>[^"]+ was rewritten in \S+ rows?; for .+?), '
    rf'(?P<good>"(?:[^"\\]|\\.)*"|[^" ]+|.{{{LONGEST_SHOWN}}}…) became {FIX}': MOMENTS,
    rf"(?P<asked>.+?) (?P<part>has lost \S+ of its \S+ rows?, such as) {GOOD}": MOMENTS,
    rf"(?P<asked>.+?) (?P<part>no longer has this): {GOOD}": MOMENTS,
}


class Sides(NamedTuple):
    # The request, the table or the link.
    asked: str
    # What of it differs.
    part: str
    titles: tuple[str, str]
    good: str
    # Empty where it has nothing in that place.
    fix: str


def of(difference: str) -> Sides | None:
    """None for one that has no two sides, such as a secret in a log."""
    for sentence, titles in SENTENCES.items() if len(difference) <= LONGEST else ():
        if found := re.fullmatch(sentence, difference):
            own = defaultdict(str, found.groupdict(""))
            good, fix = own["good"] + own["unit"], own["fix"] + own["unit"] + own["more"]
            return Sides(own["asked"], own["part"], titles, good, fix)
    return None
