"""An entry's fields: their names, their legal values, and how their lines are recognised."""

import re
from typing import NamedTuple

from forge.errors import BadInput
from forge.lessons.ledger.markdown import HIDDEN, SPACE
from forge.lessons.ledger.text import unescape_inline
from forge.lessons.ledger.times import TIME

REQUIRED = (
    "doctrine",
    "eval_check",
    "incident_id",
    "seen_count",
    "first_seen",
    "last_seen",
    "blast_radius",
    "guard",
    "guard_status",
)
GUARD_TIMES = ("guard_target", "guard_shipped", "guard_waived", "guard_failed")
OPTIONAL = ("first_occurrence", "aliases", "may_repeat", *GUARD_TIMES, "guard_proved")
SECTIONS = {
    "root_cause": "Root cause",
    "fix": "Fix",
    "prevention": "Recurrence prevention",
    "recurrence": "Recurrence",
}
STATUSES = ("shipped", "proposed", "not-needed", "overdue")
# The statuses that settle a lesson, each with the field that says since when.
SETTLED = {"shipped": "guard_shipped", "not-needed": "guard_waived"}
LEVELS = ("low", "medium", "high")
CATEGORIES = "data loss, security, silent corruption or customer-visible regression"
ID = re.compile(r"\w[\w.:/-]{0,199}")


def line_pattern(*names: str) -> re.Pattern[str]:
    """A field's line, with a bullet or in bold, as people and formatters write it."""
    spelled = "|".join(name.replace("_", r"(?:\\?_|[ -])") for name in names)
    return re.compile(
        rf"\n(?P<lead>[ \t]*+(?:(?:[-+•]|\*(?!\*)|\d+[.)]){SPACE}*+|(?=\*\*|__)))"
        rf"(?P<bold>[*_`]{{0,3}})(?P<name>{spelled})[*_`]{{0,3}}{SPACE}*:(?:(?P=bold))?"
        rf"{SPACE}*(?P<rest>[^\r\n]*)",
        re.I,
    )


_LINE = line_pattern(*REQUIRED, *OPTIONAL)
_WORD = r"[`*_]*({})[`*_]*(?=$|\s|[,;.](?:\s|$))"
_VALUE_BEFORE_NOTE = {
    "incident_id": r"[`\[]*([^\s`\]]+)[`\]]*",
    "seen_count": _WORD.format(r"\d{1,9}"),
    "guard_status": _WORD.format("shipped|proposed|not[-_ ]needed|overdue"),
    "guard": r"`([^`]+)`|\[[^\]]*\]\(([^)]+)\)|(\S+)(?=\s+(?:\(.*\)$|[-\u2013\u2014#] ))",
    **dict.fromkeys(("first_seen", "last_seen", *GUARD_TIMES), _WORD.format(TIME)),
}


class Field(NamedTuple):
    value: str
    note: str  # whatever a person wrote after the value, as written
    start: int  # of the line
    value_start: int
    end: int  # of the line, before its line ending


def find_fields(text: str, view: str, end: int) -> dict[str, Field]:
    found: dict[str, Field] = {}
    # A nested or plain note may begin like a field, so bold and outermost lines come first.
    lines = sorted(_LINE.finditer(view, 0, end), key=lambda m: (not m["bold"], len(m["lead"])))
    for line in lines:
        name = re.sub(r"\\?_|[ -]", "_", line["name"].lower())
        if name not in found:
            value, used = split_value(name, line["rest"])
            note = text[line.start("rest") + used : line.end()]
            found[name] = Field(value, note, line.start() + 1, line.start("rest"), line.end())
    return found


def split_value(name: str, rest: str) -> tuple[str, int]:
    """The value that the rest of a field's line begins with, and how many characters it takes."""
    visible = rest.partition(HIDDEN)[0].rstrip()
    pattern = _VALUE_BEFORE_NOTE.get(name)
    if pattern and (lead := re.match(pattern, visible, re.I)):
        return unescape_inline(lead[lead.lastindex or 0]), lead.end()
    return unescape_inline(visible), len(visible)


def status_of(value: str) -> str:
    spelled = re.sub(r"[_ ]", "-", value.lower())
    return spelled if spelled in (*STATUSES, "tbd", "none") else value


def level_of(blast: str) -> str | None:
    found = re.match(r"[`*_]*(low|medium|high)(?![a-z])", blast, re.I)
    return found[1].lower() if found else None


def blast_rank(blast: str) -> int:
    level = level_of(blast)
    return LEVELS.index(level) if level else -1


def has_category(blast: str) -> bool:
    return bool(re.match(r"[^(\[]*+.+(data.?loss|security|corrupt|regress|customer)", blast, re.I))


def given_id(value: str) -> str:
    if not ID.fullmatch(value.strip()):
        slug = "-".join(re.findall(r"\w+", value.lower()))[:60] or "worker-fork-race"
        raise BadInput(
            f"{value[:80]!r} cannot be an id. Use up to 200 letters, digits and hyphens: {slug}"
        )
    return value.strip()


def given_status(value: str) -> str:
    if (status := status_of(value)) not in (*STATUSES, "none"):
        raise BadInput(f"--guard-status {value!r} is not one of {', '.join(STATUSES)}.")
    return status


def given_blast(value: str) -> str:
    found = re.fullmatch(r"(low|medium|high)(?:\s*([(\[].*[)\]])|[\s:-]+(.+))?", value, re.I)
    if not found or (found[3] and found[1].lower() != "high"):
        raise BadInput(
            f"--blast {value!r} is not low, medium or 'high (CATEGORY)'. "
            f"The categories are {CATEGORIES}."
        )
    category = found[2] or (f"({found[3]})" if found[3] else "")
    return f"{found[1].lower()} {category}".strip()
