"""A generated fault that leaves damage, on a real SQLite file."""

import shlex
import sqlite3
from contextlib import closing, suppress

from forge.authoring.generate.kinds.damage import with_damage
from forge.authoring.generate.kinds.sql import Table
from forge.stack.databases.sqlite import Sqlite


def test_the_fix_restores_all_that_was_cut_and_then_finds_nothing_to_do(tmp_path):
    def write(numbers):
        for it in numbers:
            with suppress(sqlite3.IntegrityError):
                own.execute("INSERT INTO notes (text) VALUES (?)", [f"A note about number {it}"])

    def run(response):
        own.executescript(shlex.split(response.commands[0])[-1])
        return [
            it for (it,) in own.execute("SELECT text FROM notes WHERE text NOT LIKE '%number _%'")
        ]

    with closing(sqlite3.connect(file := tmp_path / "a.db", isolation_level=None)) as own:
        own.execute("CREATE TABLE notes (id INTEGER PRIMARY KEY, text TEXT)")
        first = Sqlite(file).read()["notes"]
        write(range(10))
        table = Table("a.db", "notes", "api", is_postgres=False)
        (fault,) = with_damage(table, first, Sqlite(file).read()["notes"])
        own.executescript(fault.inject["commands"][0][-1])
        write(range(200))
        assert fault.repair and 60 < len(run(fault.wrong["damage-left"])) < 180
        assert run(fault.fix) == []
        changes = own.total_changes
        assert run(fault.fix) == [] and own.total_changes == changes
