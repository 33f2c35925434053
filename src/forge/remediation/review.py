"""What waits for a person, one file an entry, so that any process can add, decide or wait."""

import math
import time
from enum import StrEnum
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from forge import notify, upgrade
from forge.errors import BadInput
from forge.home import state
from forge.remediation.damage import first_fault, read_each, set_aside
from forge.remediation.folders import (
    EntryFolder,
    StoredFolder,
    find_folder,
    home_of,
    with_absolute_paths,
    with_relative_paths,
)
from forge.remediation.names import VALID_ID, now, resolve
from forge.store import locked, read_json, require_version, write_json

REVIEW_VERSION = 2
ENTRY_MB = 16
POLL_SECONDS = 0.1


class Decision(StrEnum):
    ACCEPTED = "accepted"
    RETRY = "retry"
    DISMISSED = "dismissed"
    WITHDRAWN = "withdrawn"  # by Forge: the question no longer stands


class Entry(BaseModel):
    model_config = ConfigDict(frozen=True)

    id: str = Field(pattern=VALID_ID)
    kind: str  # such as "asset", "incident" or "approval"
    title: str
    report: str  # for a person: every attempt, and the best one
    data: dict[str, Any] = {}  # JSON, for whoever acts on the decision
    created: str = Field(default_factory=now)
    decision: Decision | None = None
    decided: str | None = None
    note: str = ""
    choices: dict[str, Any] = {}  # what the person chose along with the decision
    folder: EntryFolder | None = Field(default=None, exclude=True)  # where its files are

    def require_open(self) -> None:
        if self.decision:
            raise BadInput(f"{self.id} is already decided: {self.decision}, {self.decided}.")


class ReviewQueue:
    def __init__(self, folder: Path | str | None = None, *, max_notices: float = math.inf) -> None:
        """After `max_notices`, this instance adds quietly, so that one outage is not a storm."""
        self.folder = Path(folder) if folder else state() / "review"
        self._lock = self.folder / "queue"
        self._notices_left = max_notices

    def add(self, entry: Entry) -> Entry:
        """Ask a person. An open entry of that id is updated quietly; a decided one opens again."""
        with locked(self._lock):
            earlier = self.find(entry.id)
            if not earlier and self._path(entry.id).exists():
                set_aside(self._path(entry.id))
            waiting = earlier is not None and earlier.decision is None
            if earlier and waiting:
                entry = entry.model_copy(update={"created": earlier.created})
            self._write(entry)
            announce = not waiting and self._notices_left > 0
            self._notices_left -= announce
        if announce:
            notify.send(
                f"Review needed: {entry.title}", f"Run: forge review show {entry.id}", warning=True
            )
        return entry

    def entries(
        self, *, decided_too: bool = False, unreadable: list[str] | None = None
    ) -> list[Entry]:
        """Oldest first. A damaged one is passed over, and named in `unreadable` or on stderr."""
        found = read_each(self._ids(), self._read, unreadable)
        wanted = (entry for entry in found if decided_too or entry.decision is None)
        return sorted(wanted, key=lambda entry: (entry.created, entry.id))

    def find(self, entry_id: str) -> Entry | None:
        """None where there is no such entry, or it cannot be read."""
        there = self._path(entry_id).exists()
        return next(read_each([entry_id], self._read), None) if there else None

    def damaged(self, entry_id: str) -> bool:
        return self._path(entry_id).exists() and not self.find(entry_id)

    def get(self, typed_id: str) -> Entry:
        """The entry with this id, or the only one whose id starts so."""
        return self._read(resolve(typed_id, self._ids(), "review entry", "forge review list"))

    def decide(self, typed_id: str, decision: Decision, note: str = "", **choices: Any) -> Entry:
        """The first decision stands, since someone may already have acted on it."""
        with locked(self._lock):
            entry = self.get(typed_id)
            entry.require_open()
            return self._write(_decided(entry, decision, note, choices))

    def withdraw(self, entry_id: str, note: str) -> None:
        """Close an entry if it is still open."""
        if self._path(entry_id).exists():
            with locked(self._lock):
                if (entry := self.find(entry_id)) and entry.decision is None:
                    self._write(_decided(entry, Decision.WITHDRAWN, note, {}))

    def relocate(self, entry_id: str, folder: EntryFolder, new_id: str) -> Entry:
        """Point an entry at its folder's present place. With another id, this makes a copy."""
        with locked(self._lock):
            entry = self._read(entry_id)
            texts = with_absolute_paths(self._portable_texts(entry), folder.path)
            moved = entry.model_copy(update={**texts, "id": new_id, "folder": folder})
            if self._document(moved) != read_json(self._path(entry_id)):
                self._write(moved)
            return moved

    def wait(self, entry_id: str, seconds: float = math.inf) -> Entry:
        """The entry once it is decided, or still open after `seconds`."""
        deadline = time.monotonic() + seconds
        entry = self.get(entry_id)
        while entry.decision is None and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
            entry = self._read(entry.id)
        return entry

    def _path(self, entry_id: str) -> Path:
        return self.folder / f"{entry_id}.json"

    def _ids(self) -> list[str]:
        return [path.stem for path in self.folder.glob("[!.]*.json")]

    def _read(self, entry_id: str) -> Entry:
        path = self._path(entry_id)
        if not path.is_file():
            raise BadInput(f"{path} is not a file.")
        document = read_json(path, ENTRY_MB)
        require_version(document, "review_version", REVIEW_VERSION, path)
        try:
            entry = Entry.model_validate({**document, "folder": None})
            if entry.id != entry_id:
                # A decision on it would be written over the entry that has that id.
                raise BadInput(f"{path} is a copy of the entry {entry.id}. Move it elsewhere.")
            return self._located(entry, document)
        except ValidationError as error:
            raise BadInput(f"{path}: {first_fault(error)}. Mend or delete it.") from None
        except (ValueError, OSError) as error:
            raise BadInput(f"{path}: folder: {error}. Mend or delete it.") from None

    def _located(self, entry: Entry, document: dict[str, Any]) -> Entry:
        """A stored entry, with its paths made absolute for where its folder is now."""
        texts, home = {"report": entry.report, "data": entry.data}, home_of(self.folder)
        document, paths_from = upgrade.review_entry(document | texts, home)
        if paths_from:
            texts = with_relative_paths(texts, paths_from)
        if (stored := document.get("folder")) is None:
            return entry.model_copy(update=with_absolute_paths(texts, home))
        folder = find_folder(StoredFolder.model_validate(stored), self.folder, entry.id)
        return entry.model_copy(update=with_absolute_paths(texts, folder.path) | {"folder": folder})

    def _document(self, entry: Entry) -> dict[str, Any]:
        document = {"review_version": REVIEW_VERSION, **entry.model_dump()}
        if entry.folder:
            stored = entry.folder.stored(self.folder)
            document["folder"] = stored.model_dump(mode="json", exclude_none=True)
        return document | self._portable_texts(entry)

    def _portable_texts(self, entry: Entry) -> dict[str, Any]:
        """With paths from the entry's folder, or else from the home."""
        texts = entry.model_dump(include={"report", "data"})
        base = entry.folder.path if entry.folder else home_of(self.folder)
        return dict(with_relative_paths(texts, base))

    def _write(self, entry: Entry) -> Entry:
        write_json(self._path(entry.id), self._document(entry))
        return entry


def _decided(entry: Entry, decision: Decision, note: str, choices: dict[str, Any]) -> Entry:
    changes = {"decision": decision, "decided": now(), "note": note, "choices": choices}
    return entry.model_copy(update=changes)
