"""The git merge driver: entries merge by id, and the free text around them as git would."""

import subprocess
import tempfile
from collections.abc import Sequence
from functools import reduce
from pathlib import Path

from forge.errors import BadInput, CannotJudge
from forge.lessons.ledger.entry import Entry
from forge.lessons.ledger.file import Ledger, check_joinable, read
from forge.lessons.ledger.markdown import gap_after, newline_of
from forge.lessons.merging.entries import EntryVersion, combine
from forge.lessons.project import environment
from forge.store import read_bytes, write_atomic

# Stands in for an entry while the free text is merged.
_SLOT = "\U000f0e17"

Entries = dict[str, list[tuple[str, str]]]  # the id that all sides share -> (own id, text)


def merge_files(base: Path, ours: Path, theirs: Path) -> str | None:
    """Leave the merge in `ours`. Returns what a person must still settle, if anything."""
    # No lock: `ours` is a copy that git has made for this merge.
    try:
        ledgers = [read(path) for path in (base, ours, theirs)]
        if any(_SLOT in it.text for it in ledgers):
            raise BadInput(f"It holds the private-use character U+{ord(_SLOT):X}.")
    except BadInput as error:
        write_atomic(ours, _merge_text([read_bytes(it) for it in (base, ours, theirs)])[0])
        return f"one side cannot be read, so check the counts by hand. {error}"
    text, clean = merge_ledgers(*ledgers)
    write_atomic(ours, text.encode())
    return None if clean else "the entries are merged, but both sides changed the same free text."


def merge_ledgers(base: Ledger, ours: Ledger, theirs: Ledger) -> tuple[str, bool]:
    ledgers = base, ours, theirs
    names = _shared_names(ledgers)
    old, mine, other = (_entries(ledger, names) for ledger in ledgers)
    merged = {
        name: _merge_entry(name, old.get(name), mine.get(name), other.get(name))
        for name in mine | other
    }
    anchors = old.keys() & mine.keys() & other.keys()
    outline, clean = _merge_text([_outline(one, names, anchors).encode() for one in ledgers])

    before = _new_before(anchors, mine, other)
    pieces: list[str] = []
    for n, piece in enumerate(outline.decode().split(_SLOT)):
        if n % 2:
            pieces += [merged.pop(name, "") for name in [*before.get(piece, []), piece]]
        elif piece.strip():
            pieces.append(piece.removeprefix("\n") if n else piece)
    text = _spaced([*pieces, *merged.values()], ours.newline)
    for last in (side.blocks[-1] for side in (ours, theirs) if side.blocks):
        # Free text that ends the file still ends as its author left it.
        if not last.id and text.endswith(last.text + (gap := gap_after(last.text, ours.newline))):
            return ours.bom + text.removesuffix(gap), clean
    return ours.bom + text, clean


def _new_before(anchors: set[str], *sides: Entries) -> dict[str, list[str]]:
    """The new entries that come just before each old one. The rest go at the end."""
    before: dict[str, list[str]] = {}
    for side in sides:
        waiting: list[str] = []
        for name in side:
            if name in anchors:
                before.setdefault(name, []).extend(waiting)
                waiting = []
            else:
                waiting.append(name)
    return before


def _spaced(pieces: list[str], newline: str) -> str:
    *earlier, last = [piece for piece in pieces if piece] or [""]
    return "".join(piece + gap_after(piece, newline) for piece in earlier) + last


def _shared_names(ledgers: Sequence[Ledger]) -> dict[str, str]:
    """Each id that was merged away on either side, with the id that took it over."""
    names: dict[str, str] = {}
    for ledger in ledgers:
        own = {block.id.casefold() for block in ledger.blocks}
        for block in ledger.blocks:
            for alias in {alias.casefold() for alias in block.aliases} - own:
                if (absorbed := _name(alias, names)) != (keeper := _name(block.id, names)):
                    names[absorbed] = keeper
    return names


def _name(id: str, names: dict[str, str]) -> str:
    name = id.casefold()
    while name in names:
        name = names[name]
    return name


def _entries(ledger: Ledger, names: dict[str, str]) -> Entries:
    entries: Entries = {}
    for n, block in enumerate(ledger.blocks):
        if block.id:
            entries.setdefault(_name(block.id, names), []).append((block.id, ledger.entry(n).text))
    return entries


def _merge_entry(name: str, *versions: list[tuple[str, str]] | None) -> str:
    old, mine, other = ([text.rstrip() for _, text in version or []] for version in versions)
    if other == old or mine == old:
        return "".join(text for _, text in versions[1 if other == old else 2] or [])
    base, ours, theirs = (_joined(name, version or []) for version in versions)
    if not ours or not theirs:  # A change outweighs a removal.
        return "".join(side.entry.text for side in (ours, theirs) if side)
    if ours.lesson.id.casefold() != theirs.lesson.id.casefold():
        theirs_leads = theirs.lesson.id.casefold() == name  # They merged our id into another.
    else:
        theirs_leads = not base and theirs.lesson.logged < ours.lesson.logged
    if theirs_leads:
        ours, theirs = theirs, ours
    return combine(ours, theirs, base).entry.text


def _joined(name: str, version: list[tuple[str, str]]) -> EntryVersion | None:
    check_joinable(name, len(version))
    keeper_first = sorted(version, key=lambda entry: entry[0].casefold() != name)
    sides = [EntryVersion.of(Entry(text, newline_of(text)), id) for id, text in keeper_first]
    return reduce(combine, sides) if sides else None


def _outline(ledger: Ledger, names: dict[str, str], anchors: set[str]) -> str:
    """The free text, with a one-line slot for each entry that all three sides have."""
    pieces, placed = [], set()
    for block in ledger.blocks:
        name = _name(block.id, names)
        if not block.id:
            pieces.append(block.text)
        elif name in anchors and name not in placed:
            pieces.append(f"{_SLOT}{name}{_SLOT}\n")
            placed.add(name)
    text = "".join(pieces)
    # Logging adds an empty line at the end of the free text, which is no edit of it.
    return text + gap_after(text, ledger.newline)


def _merge_text(versions: Sequence[bytes]) -> tuple[bytes, bool]:
    base, ours, theirs = versions
    if theirs in (base, ours):
        return ours, True
    with tempfile.TemporaryDirectory() as folder:
        for name, content in {"base": base, "ours": ours, "theirs": theirs}.items():
            Path(folder, name).write_bytes(content)
        command = ["git", "merge-file", "--stdout", "ours", "base", "theirs"]
        done = subprocess.run(
            command, cwd=folder, env=environment(), capture_output=True, check=False
        )
    if not 0 <= done.returncode < 128:
        raise CannotJudge(f"git cannot merge the ledger: {done.stderr.decode(errors='replace')}")
    return done.stdout, done.returncode == 0
