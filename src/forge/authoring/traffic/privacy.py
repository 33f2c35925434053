"""What of a recording, or of an answer, must not reach traffic.json, which is committed."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, unquote, unquote_plus

from forge import scanning
from forge.masking import Masker

SECRET_NAME = re.compile(
    r"(?i)key|sid|sig|jwt|otp|pwd|pass|auth|(.*[^a-z])?(auth(orization)?|sig|sid)"
    r"|.*(token|secret|passw(or)?d|signature|credentials?|session_?id|sessid|csrf|xsrf).*"
    r"|(.*[^a-z])?session"
    r"|.*(api|access|private|auth|app|client|license|subscription)[_-]?key.*"
)
LOGIN = re.compile(r"eyJ(?<![\w-]eyJ)[\w-]{8,}+\.[\w-]{8,}+\.|(?i:bearer)[ +]")
WORD = re.compile(r"[\w-]{8,}")
# A service's own token has no form to know it by. Ids are shorter, or are hex.
TOKEN_LENGTH = 32
ID = re.compile(r"(?i)[\da-f_-]+")
UUID = re.compile(r"(?i)[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}")


@dataclass
class Secrets:
    masker: Masker = field(default_factory=Masker.of_model_keys)
    # The recorded users' own, which may turn up again under any name.
    words: set[str] = field(default_factory=set)

    def learn(self, request: Mapping[str, Any]) -> None:
        """From a request of a HAR file."""
        headers = [(it["name"], it["value"]) for it in request.get("headers") or ()]
        cookies = (text.split(";") for name, text in headers if name.lower() == "cookie")
        pairs = [*headers, *(it.strip().partition("=")[::2] for own in cookies for it in own)]
        pairs += parse_qsl(request["url"].partition("?")[2])
        for name, text in pairs:
            if names_a_secret(name):
                self.words.update(filter(scanning.is_random, WORD.findall(unquote(text))))

    def within(self, text: str) -> bool:
        plain = unquote(text)
        words = WORD.findall(plain)
        return (
            not self.words.isdisjoint(words)
            or any(_is_token(it) and not ID.fullmatch(it) for it in words)
            or any(self.masker(it) != it for it in {text, plain})
        )

    def in_request(self, text: str) -> bool:
        return bool(LOGIN.search(unquote(text))) or self.within(text)

    def in_parameter(self, pair: str) -> bool:
        """Even hex counts here, since the request can be tried without it."""
        name, _, value = map(unquote_plus, pair.partition("="))
        opaque = any(_is_token(it) and not UUID.fullmatch(it) for it in WORD.findall(value))
        return bool(SECRET_NAME.fullmatch(name)) or opaque or self.in_request(pair)

    def in_body(self, body: str) -> bool:
        # In JSON, in a multipart form, and in a plain one.
        names = [*re.findall(r'"([^"]++)"\s*+:', body), *re.findall(r'\bname="([^"]+)"', body)]
        names += (name for name, _ in parse_qsl(body) if re.fullmatch(r"[\w.\[\]-]+", name))
        return any(map(names_a_secret, names)) or self.in_request(body)


def names_a_secret(name: str) -> bool:
    """A store of keys and values has no secret in its "key"."""
    return name != "key" and bool(SECRET_NAME.fullmatch(name))


def _is_token(word: str) -> bool:
    return len(word) >= TOKEN_LENGTH and scanning.is_random(word)
