"""Whether the places that a responder names are those of the causes."""

import re
from collections.abc import Sequence

# Between two names for one place, such as a migration and its table.
OR = " or "


def right(named: Sequence[str], expected: Sequence[str]) -> bool:
    """Every cause is named, and nothing else is."""
    hits = [
        {it for it in expected if any(_is(own, name) for name in it.split(OR))} for own in named
    ]
    return all(hits) and set().union(*hits) == set(expected)


def _is(named: str, place: str) -> bool:
    """It may give less of a path, or add a folder or service before it, or a part after it."""
    named, place = (re.sub(r"\s*(->|→)\s*", "->", it.strip().lower()) for it in (named, place))
    named, place = (it.replace("(users)", "users") for it in (named, place))
    named = re.sub(r"(::?[\w.-]+|#L?\d+|=.*)$", "", named).removeprefix("./")
    after = "" if "." in place else r"(\.\w+)?"
    whole = re.fullmatch(rf"([\w./-]*[./]|[\w-]+ )?{re.escape(place)}{after}", named)
    is_file_name = "." in named and place.endswith(f"/{named}")
    # `orders.py` is no column of the table `orders`.
    is_code = after and re.search(r"\.(py|[cm]?js|ts|go|rb|java|sql)$", named)
    return bool(whole and not is_code) or is_file_name
