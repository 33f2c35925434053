"""The ledger file: how it is read, locked and written.

It is cut into blocks, entries and free text, whose concatenation is the file byte for byte.
An entry is parsed only when asked for, which keeps `log` quick in a large ledger.
"""

import fcntl
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from forge.errors import BadInput, CannotJudge
from forge.home import home
from forge.lessons.ledger.entry import HEADING, KNOWN_SECTION, Entry
from forge.lessons.ledger.fields import ID, REQUIRED, find_fields, line_pattern, split_value
from forge.lessons.ledger.lesson import Lesson, read_lesson, split_aliases
from forge.lessons.ledger.markdown import (
    HIDDEN,
    SPACE,
    count_lines,
    end_of_line,
    gap_after,
    hide_code,
    newline_of,
)
from forge.lessons.ledger.text import is_blank
from forge.lessons.project import missing_guard, read_guard, repository_of
from forge.store import LOCK_WAIT_SECONDS, write_atomic

NAME = "LESSONS.md"
VERSION = 1
MAX_BYTES = 100_000_000
MOST_JOINED = 200
BOM = "\ufeff"
PREAMBLE = f"""# Lessons

<!-- forge-lessons-version: {VERSION} -->

A first occurrence is only logged; a second one needs a guard. A high blast radius needs one at
once. Log with `forge lessons log`. Times are UTC. Notes and free text are welcome, and are kept.
"""

_BOUNDARY = re.compile(rf"\n(?= {{0,3}}##?(?:{SPACE}|[\r\n]))")
_BREAK = re.compile(
    r"\n\r?\n(?=(?:[^\s*+#-][^\n]*\n(?:===+|---+)|---+|\*{3,}|___+)[ \t\r]*$)", re.M
)
_CONFLICT = re.compile(r"\n(?:<{7}(?=\s|$)|[>|]{7} \S)")
_VERSION = re.compile(r"<!-- forge-lessons-version: (\d{1,9}) -->")
_HIDING_MARKS = ("```", "~~~", "<!--", "-->", "</pre>")
_ID_LINE = line_pattern("incident_id")

File = str | os.PathLike[str] | None


class Block(NamedTuple):
    """An entry if it has an id, else free text."""

    text: str
    id: str = ""
    title: str = ""
    aliases: tuple[str, ...] = ()


@dataclass
class Ledger:
    path: Path
    blocks: list[Block]
    bom: str = ""
    newline: str = "\n"
    closer: str = ""  # ends a code fence or a comment that the file leaves open

    @property
    def text(self) -> str:
        return self.bom + "".join(block.text for block in self.blocks)

    def find(self, id: str) -> list[int]:
        """Where the entries with this id are, else those that took it over in a merge."""
        return self.places().get(id.strip().casefold(), [])

    def places(self) -> dict[str, list[int]]:
        """What `find` gives for each id."""
        own: dict[str, list[int]] = {}
        taken_over: dict[str, list[int]] = {}
        for n, block in enumerate(self.blocks):
            if block.id:
                own.setdefault(block.id.casefold(), []).append(n)
                for old in set(map(str.casefold, block.aliases)):
                    taken_over.setdefault(old, []).append(n)
        return taken_over | own

    def entry(self, index: int) -> Entry:
        text = self.blocks[index].text
        return Entry(text + self._closing(index), newline_of(text))

    def lesson(self, index: int) -> Lesson:
        lesson = read_lesson(self.entry(index), self.blocks[index].id)
        # A ledger outside any repository may lie far from the files that it names.
        if lesson.guard_status != "shipped" or (
            read_guard(lesson.guard) and not repository_of(self.path)
        ):
            return lesson
        return replace(lesson, guard_missing=missing_guard(lesson.guard, self.path))

    def lessons(self) -> list[Lesson]:
        return [self.lesson(n) for n, block in enumerate(self.blocks) if block.id]

    def lines(self) -> dict[int, int]:
        """The line on which each entry starts, by its index."""
        starts, line = {}, 1
        for n, block in enumerate(self.blocks):
            if block.id:
                starts[n] = line
            line += count_lines(block.text)
        return starts

    def replace(self, index: int, entry: Entry) -> None:
        if self._closing(index):
            self.closer = ""
        self.blocks[index] = self.blocks[index]._replace(text=entry.text)

    def append(self, id: str, entry: Entry) -> None:
        if not self.blocks:
            self.blocks.append(Block(PREAMBLE.replace("\n", self.newline)))
        last = self.blocks[-1].text + self._closing(len(self.blocks) - 1)
        self.blocks[-1] = self.blocks[-1]._replace(text=last + gap_after(last, self.newline))
        self.blocks.append(Block(entry.text, id, entry.title))
        self.closer = ""

    def _closing(self, index: int) -> str:
        if not self.closer or index != len(self.blocks) - 1:
            return ""
        ended = self.blocks[index].text.endswith(("\n", "\r"))
        return ("" if ended else self.newline) + self.closer + self.newline


def check_joinable(id: str, count: int) -> None:
    """They are joined one at a time, and the entry is read again after each."""
    if count > MOST_JOINED:
        raise BadInput(
            f"The ledger has {count:,} headings for {id}, and Forge joins up to {MOST_JOINED}. "
            "Give some another id."
        )


def locate(file: File, id: str = "") -> Path:
    """The enclosing repository's ledger if it has one, and else the home's.

    Forge's own runs log in the home's. So a lesson that only that one has is counted there.
    """
    if file:
        return Path(file).expanduser().absolute()
    own, at_home = in_repository(), home_ledger()
    if not own or not own.exists() or own == at_home:
        return at_home
    return at_home if id and not read(own).find(id) and read(at_home).find(id) else own


def home_ledger() -> Path:
    return home() / NAME


def in_repository() -> Path | None:
    root = repository_of(Path(NAME).absolute())
    return root and root / NAME


def read(path: Path) -> Ledger:
    """The ledger as it is now; empty where there is no file. Writes rename, so no lock is taken."""
    try:
        if path.exists() and not path.is_file():
            raise BadInput(f"{path} is not a file. Name the ledger itself, such as LESSONS.md.")
        if path.stat().st_size > MAX_BYTES:
            raise BadInput(f"{path} is over {MAX_BYTES // 10**6} MB. Archive its old entries.")
        return parse(path.read_bytes().decode(), path)
    except FileNotFoundError:
        return Ledger(path, [])
    except UnicodeDecodeError as error:
        line = count_lines(error.object[: error.start].decode()) + 1
        raise BadInput(f"{path}, line {line}: not UTF-8. Save the file as UTF-8.") from None
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.") from None


def parse(content: str, path: Path) -> Ledger:
    text = content.removeprefix(BOM)

    def refusal(offset: int, problem: str) -> BadInput:
        return BadInput(f"{path}, line {count_lines(text[:offset]) + 1}: {problem}")

    if "\0" in text:
        raise refusal(text.index("\0"), "a NUL byte. Remove it, or save the file as UTF-8.")
    view, unclosed_at, closer = hide_code(text)
    for marked in _VERSION.finditer(text):
        at = marked.start()
        # Only a comment of its own counts: inside code it is somebody's example.
        if int(marked[1]) > VERSION and view[at] == HIDDEN and view[at - 1 : at] != HIDDEN:
            problem = f"ledger version {marked[1]}, and this Forge reads up to {VERSION}."
            raise refusal(at, f"{problem} Upgrade Forge.")
    if conflict := _CONFLICT.search("\n" + view):
        raise refusal(conflict.start(), "a merge conflict marker. Resolve the conflict first.")
    if unclosed_at is not None:
        rest = text[unclosed_at:]
        if any(block.id for block in _split_blocks(rest, rest)):
            raise refusal(
                unclosed_at,
                f"this block is never closed, and hides entries. End it with {closer.strip()}",
            )
    bom = content[: len(content) - len(text)]
    return Ledger(path, list(_split_blocks(text, view)), bom, newline_of(text), closer)


def _split_blocks(text: str, view: str) -> Iterator[Block]:
    starts = [0, *(found.end() for found in _BOUNDARY.finditer(view)), len(text)]
    has_breaks = any(f"\n{mark * 3}" in view for mark in "=-*_")
    for start, end in pairwise(starts):
        block = _recognise(text[start:end], view[start:end])
        own = _own_length(view[start:end]) if block.id and has_breaks else end - start
        pieces = block._replace(text=block.text[:own]), Block(block.text[own:])
        yield from (piece for piece in pieces if piece.text)


def _own_length(view: str) -> int:
    """An underlined heading or a horizontal rule after the last section starts free text again."""
    sections = list(KNOWN_SECTION.finditer(view))
    if sections and sections[-1].lastgroup == "recurrence":
        after = end_of_line(view, sections[-1].end()) - 1
        if found := _BREAK.search(view, after):
            return found.end()
    return len(view)


def _recognise(text: str, view: str) -> Block:
    """A dated heading alone is free text: an entry also has our fields under it."""
    heading = HEADING.match(view)
    if not heading:
        return Block(text)
    section = KNOWN_SECTION.search(view)
    end = section.start() if section else len(view)
    in_heading = (heading["id"] or "").strip()
    line = _ID_LINE.search(view, 0, end)
    if line and in_heading and line["rest"] == in_heading and "alias" not in view[:end].lower():
        return Block(text, in_heading, heading["title"])  # as Forge writes it
    fields = find_fields(text, view, end)
    in_field = split_value("incident_id", line["rest"])[0] if line else ""
    ours = len(fields.keys() & set(REQUIRED))
    if not (in_heading and line) and not (ours >= 2 and ":" in heading["time"]):
        return Block(text)
    id = in_field if ID.fullmatch(in_field) and not is_blank(in_field) else in_heading
    aliases = split_aliases(fields["aliases"].value) if "aliases" in fields else ()
    return Block(text, id, heading["title"], (*aliases, in_heading) if in_heading else aliases)


@contextmanager
def editing(path: Path) -> Iterator[Ledger]:
    """Read, change and replace the ledger under its lock. An exception writes nothing."""
    with _locked(path):
        ledger = read(path)
        before, blocks_before = ledger.text, len(ledger.blocks)
        yield ledger
        if (after := ledger.text) == before:
            return
        # Only text that moves, or a mark that comes or goes, can change what is hidden.
        moved = len(ledger.blocks) < blocks_before
        marked = any(after.count(mark) != before.count(mark) for mark in _HIDING_MARKS)
        if (moved or marked) and _ids(parse(after, path)) != _ids(ledger):
            raise BadInput(
                f"{path}: a stray code fence or comment mark would hide an entry after this "
                "change, so nothing was written. Close or remove the mark."
            )
        if len(content := after.encode()) > MAX_BYTES:
            raise BadInput(f"{path} would pass {MAX_BYTES // 10**6} MB. Archive its old entries.")
        if path.exists() and not os.access(path, os.W_OK):
            raise BadInput(f"{path} is read-only. Make it writable.")
        write_atomic(path, content)


def create(path: Path) -> bool:
    """Start a ledger, unless there is one."""
    with _locked(path):
        if missing := not path.exists():
            write_atomic(path, PREAMBLE)
    return missing


def _ids(ledger: Ledger) -> list[str]:
    return [block.id for block in ledger.blocks if block.id]


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    # The folder is locked, so no lock file is left in the user's repository. Importing the
    # library behind `store.locked` would also take a third of the time that `log` may use.
    try:
        folder = Path(os.path.realpath(path)).parent
        folder.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(folder, os.O_RDONLY)
    except OSError as error:
        raise BadInput(f"Cannot use the folder of {path}: {error.strerror}.") from None
    try:
        deadline = time.monotonic() + LOCK_WAIT_SECONDS
        while True:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() > deadline:
                    raise CannotJudge(f"{folder} was locked for {LOCK_WAIT_SECONDS} s.") from None
                time.sleep(0.01)
        yield
    finally:
        os.close(descriptor)
