"""SQLite. Nothing is declared: its files are found in a stack's data."""

import re
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from forge.errors import CannotJudge
from forge.stack.databases.database import Contents
from forge.stack.disk import entries_under

HEADER = b"SQLite format 3\0"
# A view or a virtual table would run what the service wrote.
TABLES = """SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage
AND name NOT LIKE 'sqlite!_%' ESCAPE '!' ORDER BY name"""
RULES = """
SELECT iif("unique", 'UNIQUE (', 'INDEX (')
    || (SELECT group_concat(coalesce(name, 'an expression'), ', ') FROM pragma_index_info(i.name))
    || iif(partial, ') on some rows', ')') FROM pragma_index_list(:table) i WHERE origin <> 'pk'
UNION SELECT 'PRIMARY KEY (' || group_concat(name, ', ') || ')' FROM pragma_table_info(:table)
    WHERE pk
UNION SELECT name || ' NOT NULL' FROM pragma_table_info(:table) WHERE "notnull" AND NOT pk
UNION SELECT "from" || ' REFERENCES ' || "table" FROM pragma_foreign_key_list(:table)
UNION SELECT 'TRIGGER ' || name FROM sqlite_master WHERE type = 'trigger' AND tbl_name = :table
"""
DEFINITION = "SELECT sql FROM sqlite_master WHERE type = 'table' AND name = ?"
CHECK = re.compile(r"(?i)\bCHECK\s*+(\((?:[^()]++|\([^()]*+\))*+\))")


@dataclass(frozen=True)
class Sqlite:
    path: Path

    def read(self) -> dict[str, Contents]:
        found = {}
        try:
            with closing(
                sqlite3.connect(f"{self.path.as_uri()}?mode=ro", 5, uri=True)
            ) as connection:
                connection.text_factory = lambda text: text.decode(errors="surrogateescape")
                connection.executescript("PRAGMA trusted_schema = OFF; BEGIN")
                for (name,) in connection.execute(TABLES).fetchall():
                    found[name] = _contents(connection, name)
        except sqlite3.Error as error:
            raise CannotJudge(f"{self.path.name} cannot be read: {error}.") from None
        return found

    def update(self, table: str, column: str, to: str) -> None:
        name, deadline = _listed([column]), time.monotonic() + 5
        try:
            with closing(sqlite3.connect(f"{self.path.as_uri()}?mode=rw", 5, uri=True)) as own:
                # The service may have put a link in its place, or a trigger that never ends.
                if Path(own.execute("PRAGMA database_list").fetchone()[2]) != self.path:
                    raise sqlite3.DatabaseError("it is a link")
                own.set_progress_handler(lambda: time.monotonic() > deadline, 10_000)
                own.execute("PRAGMA trusted_schema = OFF")
                own.execute(f"UPDATE {_listed([table])} SET {name} = {to.format(name)}")
                own.commit()
        except sqlite3.Error as error:
            raise CannotJudge(f"{self.path.name} cannot be changed: {error}.") from None


def files_in(folder: Path) -> Iterator[Sqlite]:
    """By their first bytes, whatever they are called. No link is followed."""
    for entry in entries_under(folder):
        with suppress(OSError):
            if entry.is_file(follow_symlinks=False):
                with Path(entry).open("rb") as file:
                    if file.read(len(HEADER)) == HEADER:
                        yield Sqlite(Path(entry))


def _contents(connection: sqlite3.Connection, table: str) -> Contents:
    described = connection.execute("SELECT name, pk FROM pragma_table_info(?)", [table]).fetchall()
    columns = [name for name, _ in described]
    key = [name for name, place in sorted(described, key=lambda it: it[1]) if place]
    order = f" ORDER BY {_listed(key)}" if key else ""
    rules = [it for (it,) in connection.execute(RULES, {"table": table}) if it]
    (definition,) = connection.execute(DEFINITION, [table]).fetchone()
    rules += (f"CHECK {' '.join(it.split())}" for it in CHECK.findall(definition))
    rows = connection.execute(f"SELECT {_listed(columns)} FROM {_listed([table])}{order}")
    return Contents.of(columns, key, rules, rows)


def _listed(names: list[str]) -> str:
    return ", ".join('"' + it.replace('"', '""') + '"' for it in names)
