"""The tables, and the pool of connections to them."""

import math
import time
from typing import Any

from sqlalchemy import Column, Integer, MetaData, Table, Text, create_engine, event

from bookshelf import settings

engine = create_engine(
    f"sqlite:///{settings.DATA_DIR}/bookshelf.db",
    pool_size=settings.POOL_SIZE,
    max_overflow=settings.POOL_OVERFLOW,
    pool_timeout=settings.POOL_WAIT_SECONDS,
)


@event.listens_for(engine, "connect")
def configure(connection: Any, record: Any) -> None:
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = OFF")


@event.listens_for(engine, "before_cursor_execute")
def limit_time(connection: Any, cursor: Any, statement: str, *_: Any) -> None:
    """Interrupt a query that runs too long, so that it cannot keep its thread for ever."""
    seconds = settings.QUERY_SECONDS if statement.startswith("SELECT") else math.inf
    deadline = time.monotonic() + seconds
    cursor.connection.set_progress_handler(lambda: time.monotonic() > deadline, 20_000)


schema = MetaData()
books = Table(
    "books",
    schema,
    Column("id", Integer, primary_key=True),
    Column("isbn", Text),
    Column("title", Text),
    Column("subject", Text),
    Column("popularity", Integer),
)
reviews = Table(
    "reviews",
    schema,
    Column("id", Integer, primary_key=True),
    Column("book_id", Integer),
    Column("rating", Integer),
    Column("text", Text),
    Column("receipt", Text),
)
