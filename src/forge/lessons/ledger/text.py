"""How users' text is written into the ledger so that it stays text, and read back unchanged."""

import re

from forge.errors import BadInput

MAX_VALUE_CHARS = 100_000

_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f\x7f]")
# Line starts that Markdown, git or the ledger would take for structure.
_STRUCTURE = r"\\*(?:#|```|~~~|<|>{7}|\|{7}|[-*+] \*\*[a-z_]+:\*\*|[-=]+[ \t]*$|$)"
_LEAD = r"^[ \t]*(?:(?:[-*+]|\d+[.)])[ \t]+(?=\\*[`~#<]))?"
_ESCAPE_LINE = re.compile(rf"({_LEAD})(?={_STRUCTURE})", re.M)
_UNESCAPE_LINE = re.compile(rf"({_LEAD})\\(?={_STRUCTURE})", re.M)


def clean(value: str, flag: str) -> str:
    """Text with plain line ends, and with control characters spelled out."""
    if len(value) > MAX_VALUE_CHARS:
        raise BadInput(f"{flag} is over {MAX_VALUE_CHARS:,} characters. Link to the details.")
    try:
        value.encode()
    except UnicodeEncodeError:
        raise BadInput(f"{flag} holds bytes that are not UTF-8. Pass it as UTF-8.") from None
    return printable("\n".join(line.rstrip() for line in value.splitlines())).strip()


def printable(text: str) -> str:
    return _CONTROL.sub(lambda found: f"\\x{ord(found[0]):02x}", text)


def one_line(text: str) -> str:
    return " ".join(line.strip() for line in text.splitlines() if line.strip())


def shorten(text: str, limit: int) -> str:
    line = one_line(text)
    return line if len(line) <= limit else line[: max(limit - 1, 0)] + "…"


def is_blank(value: str) -> bool:
    return value.strip(" `*_.").lower() in ("", "tbd")


def escape_inline(text: str) -> str:
    """Break up the marks of an HTML comment, which would hide whatever lies between them."""
    return re.sub(r"(<(?=\\*!--)|--(?=\\*>))", r"\1\\", text)


def unescape_inline(text: str) -> str:
    return re.sub(r"(<(?=\\+!--)|--(?=\\+>))\\", r"\1", text) if "\\" in text else text


def escape_block(text: str) -> str:
    """One paragraph: an empty line becomes a lone backslash, so notes after it stay apart."""
    return _ESCAPE_LINE.sub(r"\1\\", escape_inline(text))


def unescape_block(text: str) -> str:
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return unescape_inline(_UNESCAPE_LINE.sub(r"\1", text)) if "\\" in text else text


def escape_key(key: str) -> str:
    """An occurrence key as one word. Keys are only compared, so this is never undone."""
    return re.sub(
        r"[^\w.:/@#=+,-]", lambda found: "".join(f"%{b:02X}" for b in found[0].encode()), key
    )
