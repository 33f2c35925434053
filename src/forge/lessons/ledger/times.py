"""The ledger's times: UTC, written `2026-04-27T14:05`, or `2026-04-27` where no hour is known.

They stay strings, which sort in time order and remember how precise they are.
"""

import re
from datetime import UTC, date, datetime

from forge.errors import BadInput

DAY = r"\d{4}[-/.]\d\d?[-/.]\d\d?"
CLOCK = r"[Tt ]\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?:[Zz]|[+-]\d\d:?\d\d| UTC)?"
TIME = rf"{DAY}(?:{CLOCK})?"


def now() -> str:
    return _minute(datetime.now(UTC))


def today() -> date:
    return datetime.now(UTC).date()


def read_time(text: str) -> str | None:
    """A time as a person or a program wrote it, or None where it is not one."""
    if not re.fullmatch(TIME, text):
        return None
    padded = re.sub(r"(?<![\d.])(\d)(?!\d)", r"0\1", re.sub(r"[/.]", "-", text[:8]) + text[8:])
    try:
        moment = datetime.fromisoformat(padded.upper().removesuffix(" UTC"))
        return _minute(moment) if ":" in text else moment.date().isoformat()
    except (ValueError, OverflowError):
        return None


def given_time(value: str | date, flag: str) -> str:
    text = value.isoformat() if isinstance(value, date) else value.strip()
    if moment := read_time(text):
        return moment
    raise BadInput(f"{flag} {text!r} is not a date. Write 2026-04-27 or 2026-04-27T14:05.")


def day(moment: str) -> date:
    return date.fromisoformat(moment[:10])


def has_clock(moment: str) -> bool:
    return "T" in moment


def with_clock(moment: str) -> str:
    return moment if has_clock(moment) else f"{moment}T00:00"


def is_after(moment: str, other: str) -> bool:
    """Strictly later, at the precision that both have."""
    shared = min(len(moment), len(other))
    return moment[:shared] > other[:shared]


def _minute(moment: datetime) -> str:
    in_utc = moment.astimezone(UTC) if moment.tzinfo else moment
    return in_utc.replace(tzinfo=None).isoformat(timespec="minutes")
