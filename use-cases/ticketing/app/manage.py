"""`python manage.py migrate` applies the files of migrations/ that have not been applied."""

import sys
from pathlib import Path

import psycopg

from ticketing import settings


def migrate() -> None:
    with psycopg.connect(settings.DATABASE_URL, prepare_threshold=None) as connection:
        connection.execute("SET LOCAL statement_timeout = '20s'")
        connection.execute("SET LOCAL search_path TO public")
        connection.execute("CREATE TABLE IF NOT EXISTS migrations (name text PRIMARY KEY)")
        done = {name for (name,) in connection.execute("SELECT name FROM migrations")}
        for path in sorted(Path(__file__).with_name("migrations").glob("*.sql")):
            if path.name not in done:
                connection.execute(path.read_text())
                connection.execute("INSERT INTO migrations VALUES (%s)", (path.name,))


if __name__ == "__main__":
    if sys.argv[1:] != ["migrate"]:
        sys.exit(__doc__)
    migrate()
