"""Ids that people can type and that are safe as file names, and the stamp beside them."""

import difflib
import hashlib
import json
import re
from collections.abc import Collection
from datetime import UTC, datetime

from forge.errors import BadInput

VALID_ID = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,199}$"


def stable_id(label: str, *identity: object) -> str:
    """A readable `label`, then a digest of what tells this thing from all others."""
    digest = hashlib.sha256(json.dumps(identity, sort_keys=True, default=str).encode()).hexdigest()
    slug = "-".join(re.findall(r"[a-z0-9]+", label.lower()))[:48].rstrip("-")
    return f"{slug}-{digest[:8]}".lstrip("-")


def resolve(typed: str, ids: Collection[str], what: str, listing: str) -> str:
    """The id that is `typed`, or the only one that starts so."""
    if typed in ids:
        return typed
    starting = sorted(known for known in ids if typed and known.startswith(typed))
    if len(starting) == 1:
        return starting[0]
    if starting:
        raise BadInput(f"More than one {what} starts with {typed!r}: {', '.join(starting[:10])}.")
    nearest = difflib.get_close_matches(typed, ids, n=1)
    hint = f"Did you mean {nearest[0]}?" if nearest else f"`{listing}` shows them all."
    raise BadInput(f"There is no {what} {typed!r}. {hint}")


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
