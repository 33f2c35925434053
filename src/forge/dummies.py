"""Harmless values in place of the secrets in a service's files, so that its code still runs."""

import hashlib
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from forge import scanning

KEY_STORE = re.compile(rb"(?i).*\.(p12|pfx|jks|keystore|kdbx)")
# What code may test for: a webhook's host, or the kind of a key.
PREFIX = re.compile(rb"(https://[\w.-]+/|[a-z]{2,6}[_-](live_|test_)?)(?=.{20})")
WORD = re.compile(rb"[A-Za-z\d]+")
PIECE = re.compile(rb"(?s).{1,4000000}[^\n]{0,100000}")


def dummy(secret: bytes) -> bytes:
    """As long as the secret, and valid hex or Base64 where that was.

    Its three digits keep two secrets apart, and are too few to confirm a guess.
    """
    body = secret.rstrip(b"=")
    prefix = found[0] if (found := PREFIX.match(body)) else b""
    filler = re.sub(rb"[^.-]" if len(body) >= 32 else rb"(?s).", b"a", body[len(prefix) : -7])
    number = int.from_bytes(hashlib.sha256(secret).digest()) % 1000
    return b"%s%saaaa%03d%s" % (prefix, filler, number, secret[len(body) :])


def is_searched(content: bytes) -> bool:
    """Its start is enough. Other binary files are packed, or a change would break them."""
    return b"\0" not in content[:8000] or content.startswith(b"SQLite format 3")


def is_words(secret: bytes) -> bool:
    """Such a password may be a name in the code too."""
    named = re.fullmatch(rb"\D*|(?i:[a-z_]*(pass|secret)[a-z_]*\d)", secret)
    return len(secret) < 6 or (bool(named) and not scanning.is_random(secret.decode("latin-1")))


def is_issued(secret: bytes) -> bool:
    """Whether it is a provider's key even with nothing around it. A service signs its own JWTs."""
    return bool(secrets_in(secret)) and not secret.startswith(b"eyJ")


def spans(content: bytes) -> Iterator[scanning.Span]:
    # In a database, a dummy must be exactly as long, and bytes may look like a secret by chance.
    fits = re.compile(rb"[!-~]{12,}" if b"\0" in content[:8000] else rb"(?s).+")
    for piece in PIECE.finditer(content) if is_searched(content) else ():
        for start, end in scanning.find(piece[0].decode("latin-1")):
            if fits.fullmatch(piece[0], start, end):
                yield piece.start() + start, piece.start() + end


def secrets_in(content: bytes) -> set[bytes]:
    return {content[start:end] for start, end in spans(content)}


@dataclass(frozen=True)
class Dummies:
    secrets: Collection[bytes]

    def __call__(self, content: bytes) -> bytes:
        """Each where it was found, and then wherever else it stands."""
        if not (self.secrets and is_searched(content)):
            return content
        parts, done = [], 0
        for start, end in spans(content):
            if (secret := content[start:end]) in self.secrets:
                parts += [content[done:start], dummy(secret)]
                done = end
        content = b"".join([*parts, content[done:]])
        pieces = (WORD.findall(it[0]) for it in PIECE.finditer(content))
        for word in sorted({it for words in pieces for it in self._by_word.keys() & words}):
            for secret in self._by_word[word]:
                if len(secret) >= 7 or b"\0" not in content[:8000]:
                    content = content.replace(secret, dummy(secret))
        return content

    @cached_property
    def _by_word(self) -> dict[bytes, list[bytes]]:
        """By their longest word, so that a file is searched only for those that it may hold."""
        found: dict[bytes, list[bytes]] = {}
        for secret in sorted((it for it in self.secrets if not is_words(it)), reverse=True):
            found.setdefault(max(WORD.findall(secret), key=len, default=b""), []).append(secret)
        return found


def matched_to(patch: bytes, present: Callable[[Iterable[bytes]], Collection[bytes]]) -> bytes:
    """A patch made for the real files, with the dummies that are `present` in their copy."""
    secrets = {dummy(it): it for it in secrets_in(patch)}
    held = present(secrets) if secrets else ()
    return Dummies({secret for made, secret in secrets.items() if made in held})(patch)
