"""The removal of secrets from whatever is kept or shown."""

import json
import os
import re
from collections.abc import Iterable
from io import BufferedReader
from pathlib import Path
from urllib.parse import quote, quote_plus

MASK = b"[secret]"
# Masking anything shorter would blot out ordinary words and numbers.
SHORTEST = 4


def spellings(values: Iterable[str]) -> list[str]:
    """Each value as itself and as a URL, JSON or Python would write it; the longest first."""
    found = set()
    for value in values:
        raw = os.fsencode(value)
        found |= {value, *value.splitlines(), quote(raw, safe=""), quote(raw), quote_plus(raw)}
        found |= {json.dumps(value)[1:-1], repr(value)[1:-1]}
    return sorted((it for it in found if len(it) >= SHORTEST), key=lambda it: (-len(it), it))


def masked(text: str, secrets: Iterable[str]) -> str:
    pattern = "|".join(map(re.escape, secrets))
    return re.sub(pattern, MASK.decode(), text) if pattern else text


def copy_masked(source: BufferedReader, log: Path, secrets: Iterable[str]) -> None:
    """Append a stream to a log. What may be the start of a secret waits for the rest."""
    hidden = [os.fsencode(secret) for secret in secrets]
    pattern = re.compile(b"|".join(map(re.escape, hidden)))
    held = b""
    with source, log.open("ab", buffering=0) as output:
        while more := source.read1(65536):
            text = held + more
            cut = len(text) - _unfinished(text, hidden)
            # A cut never goes through a secret that is already whole.
            spans = (found.span() for found in pattern.finditer(text))
            cut = next((start for start, end in spans if start < cut < end), cut)
            output.write(pattern.sub(MASK, text[:cut]))
            held = text[cut:]
        output.write(pattern.sub(MASK, held))


def _unfinished(text: bytes, hidden: Iterable[bytes]) -> int:
    starts = (secret[:size] for secret in hidden for size in range(1, len(secret)))
    return max((len(start) for start in starts if text.endswith(start)), default=0)
