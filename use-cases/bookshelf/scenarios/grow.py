"""Grow a table until reading all of it costs this machine a given CPU time.

    grow.py DATABASE books|reviews SECONDS

So a fault that scans the table hurts about as much on a fast machine as on a slow one.
"""

import sqlite3
import sys
import time
from collections.abc import Callable

FIRST_ROWS = 10_000
MOST_ROWS = 10_000_000
NUMBERS = "WITH RECURSIVE n(i) AS (SELECT :first UNION ALL SELECT i + 1 FROM n WHERE i < :last) "
# The backlist ranks below every seeded book, so it changes no answer that readers check.
INSERTS = {
    "books": "INSERT INTO books (isbn, title, subject, popularity) "
    "SELECT printf('977%010d', i), 'Backlist volume ' || i, "
    "(SELECT subject FROM books WHERE id = 1 + i % 6), i * 7919 % 100 FROM n",
    "reviews": "INSERT INTO reviews (book_id, rating, text, receipt) "
    "SELECT 1 + i / 2000 % 600, 1 + i % 5, 'Good', 'archived' FROM n",
}
SCANS: dict[str, Callable[[sqlite3.Connection], object]] = {
    "books": lambda db: sorted(db.execute("SELECT * FROM books"), key=lambda row: row[-1]),
    "reviews": lambda db: db.execute(
        "SELECT 1 FROM reviews NOT INDEXED WHERE book_id = 0"
    ).fetchall(),
}


def cpu_seconds(work: Callable[[], object]) -> float:
    began = time.process_time()
    work()
    return time.process_time() - began


def main(database: str, table: str, seconds: str) -> None:
    db = sqlite3.connect(database, timeout=30, isolation_level=None)
    db.execute("PRAGMA synchronous = OFF")
    rows, wanted = 0, FIRST_ROWS
    while wanted > 1.1 * rows:
        db.execute(NUMBERS + INSERTS[table], {"first": rows + 1, "last": wanted})
        rows, cost = wanted, min(cpu_seconds(lambda: SCANS[table](db)) for _ in range(2))
        # In steps, because a row costs more once the table has outgrown the caches.
        wanted = min(int(rows * float(seconds) / cost), 6 * rows, MOST_ROWS)
    db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    print(f"{table}: {rows} rows")


if __name__ == "__main__":
    main(*sys.argv[1:])
