"""A use case's incidents, in SQLite, so that finding a duplicate and storing are one step."""

import json
import os
import sqlite3
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Literal

from pydantic import TypeAdapter, ValidationError

from forge.errors import BadInput, CannotJudge
from forge.remediation.damage import first_fault, read_each
from forge.store import require_version
from forge.watch.incident import QUIET_ENDINGS, WITH_A_PERSON, LiveIncident, Notice, State, digest

# Version 2 has the same tables, and one more state: unverified.
VERSION = 2
MAX_OPEN = 1000
MAX_LISTED = 2000
SCHEMA = f"""
BEGIN;
CREATE TABLE incidents (
    id TEXT NOT NULL UNIQUE,
    alert TEXT NOT NULL,            -- a digest of its labels
    since REAL NOT NULL,            -- the latest start that a notice gave
    deliveries INTEGER NOT NULL,
    state TEXT NOT NULL,
    open INTEGER NOT NULL,
    family TEXT,
    echo INTEGER NOT NULL,          -- said to be firing, and not looked at since it ended
    handed_over INTEGER NOT NULL,   -- it has ended, and a person may ask for another try
    body TEXT NOT NULL
);
CREATE UNIQUE INDEX one_open ON incidents (alert) WHERE open;
CREATE INDEX by_alert ON incidents (alert);
CREATE INDEX by_family ON incidents (family);
CREATE INDEX echoes ON incidents (id) WHERE echo;
CREATE INDEX handed_over ON incidents (id) WHERE handed_over;
PRAGMA user_version = {VERSION};
COMMIT;
"""
Fate = Literal["opened", "repeated", "resolved", "refused"]
_BODY = TypeAdapter(LiveIncident)


class Store:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.RLock()
        path.parent.mkdir(parents=True, exist_ok=True)
        with self._alone():
            self._db = sqlite3.connect(path, timeout=30, check_same_thread=False)
            (version,) = self._db.execute("PRAGMA user_version").fetchone()
            require_version({"store_version": version}, "store_version", VERSION, path)
            if not version:
                self._db.executescript(f"PRAGMA journal_mode = WAL; {SCHEMA}")
            elif version < VERSION:
                self._db.execute(f"PRAGMA user_version = {VERSION}")

    def receive(self, notices: Sequence[Notice], counted: bool = True) -> list[Fate]:
        keys = [digest(notice.labels) for notice in notices]
        with self._alone():
            # A repeat changes only counters, so it need not wait for the disk.
            opens = any(map(self._opens, keys, notices))
            with self._writing(durable=opens):
                return [self._take(*pair, counted) for pair in zip(keys, notices, strict=True)]

    def change(self, incident: LiveIncident, **fields: Any) -> LiveIncident:
        changed = replace(incident, **fields)
        if changed.state != incident.state:
            changed = replace(changed, changed_at=time.time(), detail=fields.get("detail", ""))
        handed_over = changed.state in WITH_A_PERSON
        with self._writing():
            self._db.execute(
                "UPDATE incidents SET state = ?, open = ?, family = ?, handed_over = ?, body = ?, "
                "echo = echo AND ? WHERE id = ?",
                (
                    *(changed.state, changed.open, changed.family, handed_over),
                    json.dumps(asdict(changed)),
                    changed.open or changed.state in QUIET_ENDINGS,
                    changed.id,
                ),
            )
        return changed

    def follow_up(self, ended: LiveIncident, reopen: bool) -> None:
        """Stop attending to an incident that has ended, and perhaps open another in its place."""
        with self._writing():
            self._db.execute(
                "UPDATE incidents SET echo = 0, handed_over = 0 WHERE id = ?", [ended.id]
            )
            _, since, is_open, _ = self._latest(key := digest(ended.labels))
            if reopen and not is_open:
                retry_of = None if ended.state in QUIET_ENDINGS else ended.id
                self._open(key, Notice(ended.labels, since), 0, retry_of)

    def get(self, id: str) -> LiveIncident | None:
        return next(iter(self._select("id = ?", id)), None)

    def unfinished(self) -> list[LiveIncident]:
        """Oldest first."""
        return sorted(self._select("open"), key=lambda incident: incident.opened_at)

    def echoed(self) -> list[LiveIncident]:
        return self._select("echo AND NOT open")

    def handed_over(self) -> list[LiveIncident]:
        return self._select("handed_over")

    def relatives(self, incident: LiveIncident) -> list[LiveIncident]:
        """The others of its family that were taken up, the latest first."""
        where = "family = ? AND id != ? AND state != ? ORDER BY rowid DESC LIMIT 20"
        return self._select(where, incident.family, incident.id, State.DUPLICATE)

    def last_deploy(self, unit: str) -> float:
        with self._alone():
            (moment,) = self._db.execute(
                "SELECT max(json_extract(body, '$.deployed_at') + 0) FROM incidents "
                "WHERE CASE WHEN json_valid(body) THEN json_extract(body, '$.unit') = ? END",
                [unit],
            ).fetchone()
        return float(moment or 0)

    def listed(self) -> list[LiveIncident]:
        """The open ones, then the latest of the rest."""
        return self._select("1 ORDER BY open DESC, rowid DESC LIMIT ?", MAX_LISTED)

    def counts(self) -> Counter[str]:
        with self._alone():
            rows = self._db.execute("SELECT state, count(*) FROM incidents GROUP BY state")
            return Counter(dict(rows.fetchall()))

    def _opens(self, key: str, notice: Notice) -> bool:
        id, since, is_open, _ = self._latest(key)
        later = notice.since > since
        # An incident that cannot be read never ends, and must not hide its alert for ever.
        return notice.firing and (not id or (later and not (is_open and self.get(id))))

    def _take(self, key: str, notice: Notice, counted: bool) -> Fate:
        if self._opens(key, notice):
            (count,) = self._db.execute("SELECT count(*) FROM incidents WHERE open").fetchone()
            if count >= MAX_OPEN:
                return "refused"
            self._db.execute("UPDATE incidents SET open = 0 WHERE alert = ? AND open", [key])
            self._open(key, notice, counted)
            return "opened"
        id, _, is_open, state = self._latest(key)
        echo = notice.firing and bool(is_open or state in QUIET_ENDINGS)
        self._db.execute(
            "UPDATE incidents SET deliveries = deliveries + ?, since = max(since, ?), "
            "echo = echo OR ? WHERE id = ?",
            (counted, notice.since, echo, id),
        )
        return "repeated" if notice.firing else "resolved"

    def _open(self, key: str, notice: Notice, deliveries: int, retry_of: str | None = None) -> None:
        now = time.time()
        id = f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime(now))}-{os.urandom(4).hex()}"
        body = json.dumps(
            asdict(LiveIncident(id, dict(notice.labels), now, now, retry_of=retry_of))
        )
        self._db.execute(
            "INSERT INTO incidents VALUES (?, ?, ?, ?, ?, 1, NULL, 0, 0, ?)",
            (id, key, notice.since, deliveries, State.QUEUED, body),
        )

    def _latest(self, key: str) -> tuple[str | None, float, bool, str]:
        found: tuple[str, float, bool, str] | None = self._db.execute(
            "SELECT id, since, open, state FROM incidents WHERE alert = ? "
            "ORDER BY rowid DESC LIMIT 1",
            [key],
        ).fetchone()
        return found or (None, 0, False, "")

    def _select(self, where: str, *values: object) -> list[LiveIncident]:
        with self._alone():
            query = f"SELECT id, CAST(body AS BLOB), deliveries FROM incidents WHERE {where}"
            rows = self._db.execute(query, values).fetchall()
        return list(read_each(rows, lambda row: self._incident(*row)))

    def _incident(self, id: str, body: bytes, deliveries: int) -> LiveIncident:
        try:
            incident = _BODY.validate_json(body)
        except ValidationError as error:
            raise BadInput(f"{self._path}: incident {id}: {first_fault(error)}.") from None
        if incident.id != id or "alertname" not in incident.labels:
            raise BadInput(f"{self._path}: incident {id} has lost its id or its alert's name.")
        return replace(incident, deliveries=deliveries)

    @contextmanager
    def _writing(self, durable: bool = True) -> Iterator[None]:
        """Any write outlives this process; a durable one outlives a power cut too."""
        with self._alone():
            self._db.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            with self._db:
                yield

    @contextmanager
    def _alone(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except sqlite3.Error as error:
                raise CannotJudge(f"Cannot use {self._path}: {error}.") from None
