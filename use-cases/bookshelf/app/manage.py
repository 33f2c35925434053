"""python manage.py migrate: bring the schema up to date, and fill an empty catalogue."""

import hashlib
import logging
import sys
from pathlib import Path

from bookshelf import settings

HERE = Path(__file__).parent


def migrate() -> None:
    from alembic import command
    from alembic.config import Config
    from sqlalchemy import insert, select

    from bookshelf import seed
    from bookshelf.db import books, engine

    command.upgrade(Config(HERE / "alembic.ini"), "head")
    with engine.begin() as connection:
        if not connection.scalar(select(books.c.id).limit(1)):
            connection.execute(insert(books), list(seed.books()))


def migrate_if_changed() -> None:
    """Most deploys bring no migration, and need not stay down while Alembic loads."""
    scripts = sorted(HERE.glob("migrations/**/*.py"))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in scripts)).hexdigest()
    applied = Path(settings.DATA_DIR, "migrations.sha256")
    if not applied.exists() or applied.read_text() != digest:
        migrate()
        applied.write_text(digest)


if __name__ == "__main__":
    if sys.argv[1:] != ["migrate"]:
        sys.exit(__doc__)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s %(message)s")
    logging.getLogger("alembic.runtime.migration").setLevel(logging.INFO)
    migrate_if_changed()
