"""How large PromQL may be. It is measured as text, since the parser is what would crash.

Each node of the parser's tree holds a copy of all that is below it, so a tree's memory is its
length times its depth. A long chain of `or`, as generators write, is therefore parsed in groups.
"""

import re
from collections.abc import Iterator
from contextlib import suppress

LONGEST = 500_000
DEEPEST = 300
MOST_WEIGHT = 2_000_000
# The function that holds a group. It is never written out, so the rule stays as it was.
GROUP, GROUP_SIZE = "forge_group", 4
OR = r"or\b(?:\s*+(?:on|ignoring)\s*+\([^()]*+\))?"
TOKEN = re.compile(
    rf"\s*+(?:(?P<or>{OR})|(?P<operator>(?:and|unless|atan2)\b|[<>=!]=|[-+*/%^<>\[])|[\w:]+|.|$)",
    re.IGNORECASE,
)
# Prometheus's own bound, of 292 years.
MOST_SECONDS = 2**63 / 1e9
SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800, "y": 31_536_000}
TIMES = re.compile(r"\[([^\[\]]*+)\]|(@|\boffset\b)([\s+-]*+(?:\de[+-]|[\w.])++)", re.IGNORECASE)
# A text, and how deep its tree can be at most.
Part = tuple[str, int]


class TooLarge(Exception):
    pass


def check_length(expr: str) -> None:
    if len(expr) > LONGEST:
        raise TooLarge(f"is longer than {LONGEST:,} characters")


def grouped(expr: str) -> tuple[str, int]:
    """The text to parse and its weight, for one whose strings and comments hold no syntax."""
    for window, keyword, time in TIMES.findall(expr):
        for it in map(str.strip, (window or time).split(":")):
            if not _is_in_range(it.lstrip("+- \t\r\n")) or (keyword == "@" and it.startswith("-")):
                raise ValueError(f"{it:.40} is no time within 292 years")
    text, depth = _through_bracket(TOKEN.finditer(expr), 0)
    if (weight := depth * len(re.findall(r"\w+|[^\w\s\"~]", expr))) > MOST_WEIGHT:
        raise TooLarge(f"has more than {MOST_WEIGHT:,} words and signs times levels of nesting")
    return text, weight


def _is_in_range(time: str) -> bool:
    """The parser panics at some that are not. What is no time at all is left for it to refuse."""
    with suppress(ValueError):
        return (int(time, 16) if time.lower().startswith("0x") else float(time)) <= MOST_SECONDS
    parts = re.findall(r"(?<!\d)(\d++)(ms|[smhdwy])", time)
    return sum(float(count) * SECONDS[unit] for count, unit in parts) <= MOST_SECONDS


def _through_bracket(tokens: Iterator[re.Match[str]], level: int) -> Part:
    """Up to the bracket that closes this level, or else to the end."""
    arguments: list[Part] = []
    terms: list[Part] = []
    signs: list[str] = []
    words: list[str] = []
    operators, inner, end = 0, 0, ""
    _check_depth(level)
    for token in tokens:
        if (sign := token[0].strip()) == ")" and level:
            end = token[0]
            break
        if token["or"] or sign == ",":
            terms.append(("".join(words), operators + inner + 1))
            words, operators, inner = [], 0, 0
            if token["or"]:
                signs.append(token[0])
            else:
                arguments.append(_joined(terms, signs))
                terms, signs = [], []
            continue
        words.append(token[0])
        operators += bool(token["operator"])
        if sign == "(":
            text, depth = _through_bracket(tokens, level + 1)
            words.append(text)
            inner = max(inner, depth)
    arguments.append(_joined([*terms, ("".join(words), operators + inner + 1)], signs))
    _check_depth(depth := max(depth for _, depth in arguments))
    return ",".join(text for text, _ in arguments) + end, depth


def _joined(terms: list[Part], signs: list[str]) -> Part:
    """`signs` stand between the terms."""
    if len(terms) > GROUP_SIZE:
        half = len(terms) // 2
        halves = _joined(terms[:half], signs[: half - 1]), _joined(terms[half:], signs[half:])
        terms, signs = [(f" {GROUP}({it})", depth + 1) for it, depth in halves], [signs[half - 1]]
    text = "".join(sign + it for sign, (it, _) in zip(["", *signs], terms, strict=True))
    return text, max(depth for _, depth in terms) + len(signs)


def _check_depth(depth: int) -> None:
    if depth > DEEPEST:
        raise TooLarge(f"is nested more than {DEEPEST} deep in brackets and operators")
