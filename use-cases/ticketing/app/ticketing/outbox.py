"""Work for the worker, written in the same transaction as the change that calls for it."""

from typing import Any

from psycopg import Connection
from psycopg.types.json import Jsonb

from ticketing import log


def add(connection: Connection[Any], kind: str, **payload: Any) -> None:
    connection.execute(
        "INSERT INTO outbox (kind, payload, request_id) VALUES (%s, %s, %s)",
        (kind, Jsonb(payload), log.request_id.get()),
    )
