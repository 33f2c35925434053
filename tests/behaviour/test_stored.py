"""What counts as lost between two readings of real SQLite files and plain ones."""

import sqlite3
from contextlib import closing

import pytest

from forge.behaviour.stored import Reading, losses
from forge.errors import CannotJudge
from forge.stack.databases.database import Contents
from forge.stack.databases.sqlite import Sqlite

SCHEMA = """
CREATE TABLE orders (id INTEGER PRIMARY KEY,
    email TEXT NOT NULL, cents INT CHECK (cents > 0), note);
CREATE UNIQUE INDEX by_email ON orders (email);
CREATE INDEX by_cents ON orders (cents);
CREATE TABLE alembic_version (version);
INSERT INTO alembic_version VALUES ('a');
INSERT INTO orders VALUES (1, 'a@example.com', 10, NULL), (2, 'b@example.com', 20, 'gift');
"""
REBUILT = (
    "CREATE TABLE t AS SELECT * FROM orders; DROP TABLE orders; ALTER TABLE t RENAME TO orders"
)
SCATTERED = """DELETE FROM orders WHERE id = 1;
INSERT INTO alembic_version VALUES (1), ('a@example.com'), (10)"""


def lost(folder, change):
    with closing(sqlite3.connect(folder / "shop.db")) as database:
        database.executescript(SCHEMA)
        before = Reading.of({}, folder)
        change(folder) if callable(change) else database.executescript(change)
    return [
        it.text.partition("orders")[2] or it.text for it in losses(before, Reading.of({}, folder))
    ]


@pytest.mark.parametrize(
    "change",
    [
        "INSERT INTO orders VALUES (3, 'c@example.com', 5, NULL); ALTER TABLE orders ADD paid",
        "UPDATE orders SET note = 'late' WHERE note IS NULL",
        "UPDATE alembic_version SET version = 'b'",
        "DROP INDEX by_cents; CREATE INDEX wider ON orders (cents, id)",
        "DROP INDEX by_email; CREATE UNIQUE INDEX renamed ON orders (email)",
        "ALTER TABLE orders RENAME note TO remark",
        "ALTER TABLE orders RENAME TO sales",
        "CREATE TABLE aside AS SELECT * FROM orders WHERE id = 2; DELETE FROM orders WHERE id = 2",
    ],
)
def test_adding_and_moving_are_free(tmp_path, change):
    assert lost(tmp_path, change) == []


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ("DELETE FROM orders WHERE id = 2", ' has lost 1 of its 2 rows, such as {"id": 2, "email"'),
        ("UPDATE orders SET cents = 1", ": cents was rewritten in 2 rows; for 1, 10 became 1"),
        (SCATTERED, " has lost 1 of its 2 rows"),
        ("DROP TABLE orders", " is gone, with 2 rows"),
        ("ALTER TABLE orders DROP note", " has lost its column note"),
        ("DROP INDEX by_email", " no longer has this: UNIQUE (email)"),
        ("DROP INDEX by_cents", " no longer has this: INDEX (cents)"),
        (REBUILT, " no longer has this: PRIMARY KEY (id)"),
        (REBUILT, " no longer has this: CHECK (cents > 0)"),
    ],
)
def test_each_loss_is_named(tmp_path, change, said):
    assert any(it.startswith(said) for it in lost(tmp_path, change))


def test_a_file_may_grow_and_not_lose_a_line(tmp_path):
    for name in ("trail.txt", "feed.txt", "server.pid"):
        (tmp_path / name).write_text("one\ntwo\n")

    def change(folder):
        (folder / "trail.txt").write_text("one\ntwo\nthree\n")
        (folder / "feed.txt").write_text("one\n")
        (folder / "server.pid").unlink()

    (said,) = lost(tmp_path, change)
    assert said.startswith("files: feed.txt has lost 1 of its 2 rows")


# lesson: passing-state-taken-for-harm
def test_a_row_that_is_changing_at_the_hand_off_is_no_evidence():
    def seats(*held):
        return Reading({"seats": Contents.of(("id", "held"), ("id",), (), enumerate(held))}, {})

    noted = seats("a", "b").lasting_until(seats("a", None))
    assert list(losses(noted, seats("a", None))) == []
    assert [it.kind.place for it in losses(noted, seats(None, None))] == ["held"]


def test_a_link_in_a_databases_place_is_not_written_through(tmp_path):
    with closing(sqlite3.connect(real := tmp_path / "real.db")) as own:
        own.executescript("CREATE TABLE users (banned); INSERT INTO users VALUES (0)")
    (link := tmp_path / "link.db").symlink_to(real)
    with pytest.raises(CannotJudge, match="it is a link"):
        Sqlite(link).update("users", "banned", "NOT {}")
    Sqlite(real).update("users", "banned", "NOT {}")
    assert Sqlite(real).read()["users"].rows == ((1,),)


def test_rows_that_queued_up_after_the_hand_off_count_as_one_when_they_move_on():
    def outbox(*published):
        return Reading(
            {"db: outbox": Contents.of(["id", "sent"], ["id"], [], enumerate(published))}, {}
        )

    before = outbox(0, 0).with_new_rows(outbox(*[0] * 50))
    assert [it.count for it in losses(before, outbox(*[1] * 50))] == [2]
    assert [it.count for it in losses(before, outbox(0, 0, *[1] * 48))] == [1]
    assert [it.count for it in losses(before, outbox(0, 0))][:1] == [48]
