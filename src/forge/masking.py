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

from forge import scanning
from forge.environment import OWN_SECRETS

MARK = "[secret]"
# Masking anything shorter would blot out parts of ordinary words and numbers.
SHORTEST = 4
SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASS|CREDENTIAL|AUTH", re.IGNORECASE)
SECRET_VARIABLE = re.compile(r"(?:_KEY|APIKEY|TOKEN|SECRET|PASSWORD|PASSWD|_PASS)$", re.IGNORECASE)
# What MAX_TOKENS or AUTH_ENABLED holds, and what a local model server takes in place of a key.
ORDINARY = re.compile(r"[A-Za-z]{,7}|\d{,7}")
# What a log holds back at most, for the rest of a line or of a private key.
LONGEST_HELD = 1 << 14
OPEN_KEY = re.compile(rb"PRIVATE KEY(?: BLOCK)?-----(?:\s++[\w+/=]{16,}+)*+\s*+\Z")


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
    def of_variables(cls, variables: Mapping[str, str]) -> "Masker":
        """For a whole environment, where GIT_AUTHOR_NAME and SSH_AUTH_SOCK hold no secret."""
        named = (value for name, value in variables.items() if SECRET_VARIABLE.search(name))
        # Neither a path, nor a word such as "postgres".
        return cls.of(*(it for it in named if not re.fullmatch(r"/.*|[A-Za-z]{,11}|\d{,7}", it)))

    @classmethod
    def of_model_keys(cls, *more: str) -> "Masker":
        """With Forge's other secrets: the token of `watch`, and where notices go."""
        keys = (*more, *(os.environ.get(name, "").strip() for name in OWN_SECRETS))
        return cls.of(*(key for key in keys if not ORDINARY.fullmatch(key)))

    def __or__(self, other: "Masker") -> "Masker":
        return Masker(self.spellings | other.spellings)

    def __call__(self, text: str, mark: str = MARK) -> str:
        # The mark matches itself, so that masking twice changes nothing.
        exact = re.sub("|".join([re.escape(mark), *self._patterns]), mark, text)
        return scanning.replaced(exact, mark)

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
                cut = _whole_lines(text, cut)
                # A cut never goes through a secret that is already whole.
                spans = (found.span() for found in pattern.finditer(text))
                cut = next((start for start, end in spans if start < cut < end), cut)
                output.write(self.raw(text[:cut]))
                held = text[cut:]
            output.write(self.raw(held))

    @property
    def _patterns(self) -> list[str]:
        return [re.escape(it) for it in sorted(self.spellings, key=lambda it: (-len(it), it))]


def _whole_lines(text: bytes, end: int) -> int:
    """Where they end, since the scanner knows a secret by what stands around it."""
    earliest = max(end - LONGEST_HELD, 0)
    cut = max(text.rfind(b"\n", earliest, end) + 1, text.rfind(b"\r", earliest, end) + 1, earliest)
    key = OPEN_KEY.search(text, earliest, cut)
    return key.start() if key else cut
