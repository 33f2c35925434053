"""python manage.py migrate: bring the schema up to date, and fill an empty catalogue."""

import logging
import sys
from pathlib import Path

from alembic import command
from alembic.config import Config
from sqlalchemy import insert, select

from bookshelf import seed
from bookshelf.db import books, engine


def migrate() -> None:
    command.upgrade(Config(Path(__file__).with_name("alembic.ini")), "head")
    with engine.begin() as connection:
        if not connection.scalar(select(books.c.id).limit(1)):
            connection.execute(insert(books), list(seed.books()))


if __name__ == "__main__":
    if sys.argv[1:] != ["migrate"]:
        sys.exit(__doc__)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s %(message)s")
    logging.getLogger("alembic.runtime.migration").setLevel(logging.INFO)
    migrate()
