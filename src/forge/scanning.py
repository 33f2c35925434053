"""Finds the secrets that Forge was never told of, by their form.

Kingfisher knows the keys of some hundreds of providers. The patterns here add what only its place
marks as a secret. Each has a bounded length or reads its text once, so the time stays linear.
"""

import re
import threading
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kingfisher_sdk import Scanner

Span = tuple[int, int]

SWITCH = re.compile(r"[a-z](?=[A-Z\d])|\d(?=[A-Za-z])|[A-Z](?=\d|[A-Z][a-z])")
LONG_WORD = re.compile(r"[\w-]{16,}", re.ASCII)
DIGEST = re.compile(r"[\da-f-]+")
PLACEHOLDER = re.compile(
    r"\{[\w:.,() \[\]-]*\}|[$#]\{|\{\{|\$\(|<[\w -]+>|%\(|^\[\w+\]$|^\$[A-Za-z_]+$|^%\w+%$|^%[sv]$"
    r"|\.\.\.|…|^[*xX]+$|aaaa\d{3}=*$|^(?:pass(?:word|wd)?|pwd?|secret)$"
    r"|(?i:x{6}|your[_-]|change[_-]?(?:me|this)|placeholder|redacted|example$)"
)
IN_URL = re.compile(
    r"""(?x) :\\?/\\?/ (?P<user>[^\s/:@"'`\[]{0,256}+)
    (?: :(?!\d+[/?\#,]) (?!port/) (?P<password>[^\s/"'`]{1,256} | [^\s@"'`<]{1,256}+) )?
    @(?=[\w\[{$/])"""
)
# Searched for in lower case: with IGNORECASE it takes several times as long.
NAMED = re.compile(
    r"""(?x) (?P<name> pass(?:word|wd|phrase) | _pass | [;_]pwd | secret(?:_?key(?:_base)?)? | token
    | (?:api|access|account|app|auth|encryption|license|master|model|private|signing)[_-]?key )
    (?:\\?["'])?\]? (?P<sign>[ ]{0,20}(?::[ ]?str[ ]?=|=>|:=|[:=])[ ]{0,20} | ["'],[ ]?(?=["']))
    (?: b?\\?["'](?P<quoted>[^\s"'\\]{6,512}+)\\?["']
      | (?P<bare>[^\s"'`\\&;,()\[\]<>]{6,512}+)(?![(\[]) )"""
)
IN_HEADER = re.compile(r"(?:bearer|basic|token|password)(?: |%20)([\w.~+/-]{12,}+=*)")
MODEL_KEY = re.compile(r"k-(?<=[sa]k-)(?<![\w-][sa]k-)[\w*-]{12,}")
AWS_KEY = re.compile(r"A[KS]IA(?<![\w+/]A[KS]IA)[A-Z\d]{16}\b")
# As far as it goes: a log or an excerpt may lack its end.
PRIVATE_KEY = re.compile(r"PRIVATE KEY(?: BLOCK)?-----((?:[^-]|-(?!----)){0,16000}+)")
KEY_LINE = re.compile(r"(?:\\[nr]|^[-+])?+([A-Za-z\d+/]{16,}+=*)", re.MULTILINE)
PACKED = re.compile(r"\n(?:literal|delta) \d+\n(?:[A-Za-z][^\s:/.]{5,65}\n)++")
# Every secret has one of these in or before it, and most short texts have none.
CLUE = re.compile(r"@|pass|pwd|secret|token|key|bearer|basic|curl |[sa]k-|[\w-]{16}")
_LOADING = threading.Lock()
WINDOW, OVERLAP = 1 << 15, 1 << 12


def find(text: str) -> list[Span]:
    """Where the secrets are, in order and apart."""
    if not CLUE.search(text.lower()):
        return []
    # One character for each, so that positions hold. NULs would be taken for UTF-16.
    plain = text.encode("ascii", "replace").decode().replace("\0", " ")
    # In a binary patch, whatever looks like a key does so by chance.
    plain = PACKED.sub(lambda found: " " * len(found[0]), plain)
    found = (*_in_urls(plain), *_by_name(plain), *_by_form(plain), *_of_providers(plain))
    spans: list[Span] = []
    for start, end in sorted(it for it in found if not PLACEHOLDER.search(text[slice(*it)])):
        if spans and start <= spans[-1][1]:
            spans[-1] = spans[-1][0], max(end, spans[-1][1])
        else:
            spans.append((start, end))
    return spans


def replaced(text: str, mark: str) -> str:
    edges = [0, *(edge for span in find(text) for edge in span), len(text)]
    return mark.join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))


def is_random(word: str) -> bool:
    """Whether it changes between capitals, small letters and digits more than a name does."""
    return len(SWITCH.findall(word)) >= max(4, len(word) / 4.5)


def _in_urls(text: str) -> Iterator[Span]:
    for found in IN_URL.finditer(text):
        # As in guest:guest, a default that everyone knows.
        if found["password"] not in (None, found["user"]):
            yield found.span("password")
        if len(found["user"]) >= 20 and is_random(found["user"]):
            yield found.span("user")


def _by_name(text: str) -> Iterator[Span]:
    lower = text.lower()
    for found in NAMED.finditer(lower):
        span = found.span("quoted" if found["quoted"] else "bare")
        name, value = text[slice(*found.span("name"))], text[slice(*span)]
        if _is_literal(name, found["sign"], value, bool(found["quoted"])):
            yield span
    for found in IN_HEADER.finditer(lower):
        if is_random(value := text[slice(*found.span(1))].rstrip(".")):
            yield found.start(1), found.start(1) + len(value)


def _is_literal(name: str, sign: str, value: str, quoted: bool) -> bool:
    """As opposed to code, a path, a label or the name of another setting."""
    is_code = not quoted and re.fullmatch(r"[*&!]*[A-Za-z_$]+\d*(\??[._]+[A-Za-z]+\d*)+:?", value)
    if is_code or re.match(r"[.~]*/[a-z]+/|\w+://|[\^~<>=]*\d+\.\d|[A-Z\d]+(_[A-Z\d]+)+$", value):
        return False
    if len(value) >= 12 and is_random(value):
        return True
    # People choose passwords, so those need not look random.
    if "," in sign or not re.search(r"(?i)pass|pwd|secret", name):
        return False
    is_setting = name.isupper() and (quoted or sign in ("=", ": "))
    if re.search(r"\d", value) and re.search(r"[A-Za-z]", value):
        is_variable = re.fullmatch(r"[a-z]*(pass|pw|secret)[A-Za-z]*\d", value)
        return quoted or is_setting or (sign in ("=", ": ") and not is_variable)
    return is_setting and len(value) >= 8 and not re.search(r"(?i)pass|secret|postgres", value)


def _by_form(text: str) -> Iterator[Span]:
    # Any server can issue such a key, and providers quote a refused one back in part.
    for found in MODEL_KEY.finditer(text):
        if is_random(found[0]) or re.search(r"\*{3}|[^\W_]{20}|\d{6}", found[0]):
            yield found.start() - 1, found.end()
    yield from (found.span() for found in AWS_KEY.finditer(text))
    # Line by line, so that a diff or a file keeps its shape.
    for key in PRIVATE_KEY.finditer(text):
        lines = KEY_LINE.finditer(text, *key.span(1))
        if (first := next(lines, None)) and first.start() - key.start(1) < 200:
            yield from (it.span(1) for it in (first, *lines) if is_random(it[1]) or len(it[1]) > 59)


def _of_providers(text: str) -> Iterator[Span]:
    for offset in range(0, len(text), WINDOW):
        window = text[offset : offset + WINDOW + OVERLAP]
        if not _may_hold_a_key(window):
            continue
        for found in scanner().scan(window):
            # Those are found above, with more care for placeholders and lines.
            own = re.search(r"PRIVATE KEY|://[^/]*@", found.secret) or "-uri" in found.rule_id
            if found.visible and not own:
                yield offset + found.location["start_offset"], offset + found.location["end_offset"]


def _may_hold_a_key(text: str) -> bool:
    """Loading the rules takes 0.4 s, which most commands can do without."""
    if "curl " in text and re.search(r" (-u|--user)\b", text):
        return True
    named = re.search("key|token|secret|hook", text.lower())
    for word in LONG_WORD.finditer(text):
        # Hex that is given as the value of nothing is a commit or an id.
        given = named or re.search(r"""[=:>,."']""", text[max(word.start() - 3, 0) : word.start()])
        odd = len(SWITCH.findall(word[0])) >= 4 or re.search("[A-Za-z]{30}", word[0])
        if odd and (given or not DIGEST.fullmatch(word[0])):
            return True
    return False


def scanner() -> "Scanner":
    """One for all threads, since each holds some 45 MB."""
    with _LOADING:
        return _kingfisher()


@cache
def _kingfisher() -> "Scanner":
    """It only matches text. Asking a provider about a key is another class, which is never used."""
    from kingfisher_sdk import Scanner

    return Scanner(base64=False)
