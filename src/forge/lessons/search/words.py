"""The words of a text that say what it is about."""

import re

_COMMON = """a about after again all also an and any are as at be because been before being both but
by can cause could did do does each every for from had has have how if in instead into is it its
itself just more most n never no none not now of off on once one only or other our out over own s
same should since so some still t tbd than that the their them then there these they this those
through to too two under until up us use used uses using was we were what when where which while
who will with without would you add added make made fix fixed error failed low medium
proposed shipped occurrence py js ts tsx go md"""
_STOP = frozenset(_COMMON.split())
WORD = re.compile(r"[^\W_]+")
# Scripts without spaces between words are compared by character.
_UNSPACED = re.compile("[\u3040-\u30ff\u3400-\u9fff]")
_PLACE = re.compile(r"[\w.]/[\w.]|\w\.(?:py|go|[jt]sx?|rs|rb|java|ya?ml|tf|sql|sh|toml)\b|^0x\w")
_RULES = re.compile(r"[^\w\s.,:'-]|[-_=]{2,}")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")


def spaced(text: str) -> str:
    return text if text.isascii() else _UNSPACED.sub(r" \g<0> ", text.casefold())


def tokens(text: str) -> list[str]:
    """Each is letters and digits alone, so FTS5 reads no syntax in it."""
    words = WORD.findall(spaced(text).casefold())
    return [word for word in words if word not in _STOP and not word[0].isdigit()]


def is_latin(text: str) -> bool:
    letters = [it for it in text if it.isalpha()]
    return sum(it < "\u0250" for it in letters) > 0.8 * len(letters)


def parted(text: str) -> str:
    """`QueuePool` also stands for its two words."""
    return " ".join([text, *(_HUMP.sub(" ", it) for it in text.split() if _HUMP.search(it))])


def gist(text: str) -> str:
    """What happened, without where: two failures in one file are not the same for that."""
    return " ".join(word for word in text.split() if not _PLACE.search(word))


def gist_of_output(output: str) -> str:
    """Without the rules, frames and repeated lines that any tool's output has."""
    lines = (" ".join(_RULES.sub(" ", gist(line)).split()) for line in output.splitlines())
    return "\n".join(dict.fromkeys(line for line in lines if re.search(r"[^\W\d]{2}", line)))
