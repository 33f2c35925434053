"""The one masker: it takes secrets out of whatever is stored or shown."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from io import BufferedReader
from pathlib import Path
from typing import Any
from urllib.parse import quote, quote_plus

from forge.environment import KEY_VARIABLES

MARK = "[secret]"
# Masking anything shorter would blot out parts of ordinary words and numbers.
SHORTEST = 4
SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASS|CREDENTIAL|AUTH", re.IGNORECASE)
# What MAX_TOKENS or AUTH_ENABLED holds, and what a local model server takes in place of a key.
ORDINARY = re.compile(r"[A-Za-z]{,7}|\d{,7}")
# Providers quote a refused key back, often in part, so its exact value is not enough to find it.
KEY_SHAPED = r"(?<![\w-])[sa]k-[\w*-]{12,}"


@dataclass(frozen=True)
class Masker:
    spellings: frozenset[str] = field(default=frozenset(), repr=False)

    @classmethod
    def of(cls, *secrets: str) -> "Masker":
        """For each value as itself, and as a URL, JSON or Python would write it."""
        found = set()
        for value in secrets:
            raw = os.fsencode(value)
            found |= {value, *value.splitlines(), quote(raw, safe=""), quote(raw), quote_plus(raw)}
            found |= {json.dumps(value)[1:-1], repr(value)[1:-1]}
        return cls(frozenset(it for it in found if len(it) >= SHORTEST))

    @classmethod
    def guessed(cls, variables: Mapping[str, str]) -> "Masker":
        """For the variables that only their names mark as secrets."""
        named = (value for name, value in variables.items() if SECRET_NAME.search(name))
        return cls.of(*(value for value in named if not ORDINARY.fullmatch(value)))

    @classmethod
    def of_model_keys(cls, *more: str) -> "Masker":
        keys = (*more, *(os.environ.get(name, "").strip() for name in KEY_VARIABLES))
        return cls.of(*(key for key in keys if not ORDINARY.fullmatch(key)))

    def __or__(self, other: "Masker") -> "Masker":
        return Masker(self.spellings | other.spellings)

    def __call__(self, text: str, mark: str = MARK) -> str:
        # The mark matches itself, so that masking twice changes nothing.
        exact = re.sub("|".join([re.escape(mark), *self._patterns]), mark, text)
        return re.sub(KEY_SHAPED, mark, exact)

    def document(self, value: Any) -> Any:
        """Every text in what JSON can hold."""
        if isinstance(value, dict):
            return {self(key): self.document(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.document(item) for item in value]
        return self(value) if isinstance(value, str) else value

    def raw(self, content: bytes) -> bytes:
        return self(content.decode(errors="surrogateescape")).encode(errors="surrogateescape")

    def copy(self, source: BufferedReader, log: Path) -> None:
        """Append a stream to a log. What may be the start of a secret waits for the rest."""
        hidden = [os.fsencode(it) for it in self.spellings]
        starts = {secret[:size] for secret in hidden for size in range(1, len(secret))}
        pattern, held = re.compile(os.fsencode("|".join(self._patterns))), b""
        with source, log.open("ab", buffering=0) as output:
            while more := source.read1(65536):
                text = held + more
                cut = len(text) - max(map(len, filter(text.endswith, starts)), default=0)
                # A cut never goes through a secret that is already whole.
                spans = (found.span() for found in pattern.finditer(text))
                cut = next((start for start, end in spans if start < cut < end), cut)
                output.write(self.raw(text[:cut]))
                held = text[cut:]
            output.write(self.raw(held))

    @property
    def _patterns(self) -> list[str]:
        return [re.escape(it) for it in sorted(self.spellings, key=lambda it: (-len(it), it))]
