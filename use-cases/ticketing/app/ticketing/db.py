"""Postgres, through pgbouncer."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from psycopg import Connection
from psycopg.rows import dict_row
from psycopg_pool import ConnectionPool

from ticketing import settings

Row = dict[str, Any]

pool = ConnectionPool(
    settings.DATABASE_URL,
    min_size=settings.DB_POOL_SIZE,
    timeout=settings.DB_POOL_WAIT_SECONDS,
    # pgbouncer does not carry prepared statements over.
    kwargs={"autocommit": True, "row_factory": dict_row, "prepare_threshold": None},
    open=False,
)


@contextmanager
def transaction() -> Iterator[Connection[Row]]:
    with pool.connection() as connection, connection.transaction():
        yield connection


def rows(query: str, *values: Any) -> Sequence[Row]:
    with pool.connection() as connection:
        cursor = connection.execute(query, values)
        return cursor.fetchall() if cursor.description else []


def row(query: str, *values: Any) -> Row | None:
    return next(iter(rows(query, *values)), None)
