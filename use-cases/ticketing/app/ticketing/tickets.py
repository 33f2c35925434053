"""Tickets: one for each seat of a paid order, and each good for one entry."""

import secrets

from psycopg import Connection

from ticketing import db, inventory
from ticketing.db import Row
from ticketing.errors import Refused


def new_code() -> str:
    return secrets.token_hex(8).upper()


def issue(connection: Connection[Row], order: Row) -> None:
    connection.execute(
        "INSERT INTO tickets (order_id, seat, code)"
        " SELECT %s, * FROM unnest(%s::text[], %s::text[])",
        (order["id"], order["seats"], [new_code() for _ in order["seats"]]),
    )


def of_order(connection: Connection[Row], order: Row) -> list[Row]:
    query = "SELECT seat, code FROM tickets WHERE order_id = %s ORDER BY seat"
    return connection.execute(query, (order["id"],)).fetchall()


def find(code: str) -> Row | None:
    return db.row(
        "SELECT t.order_id, t.seat, o.tenant_id, o.event_id, o.status"
        " FROM tickets t JOIN orders o ON o.id = t.order_id WHERE t.code = %s",
        code,
    )


def admit(tenant: Row, code: str, scan_id: str) -> Row:
    """A scanner that got no answer sends the same scan again, and that is no second entry."""
    ticket = find(code.strip())
    if not ticket or ticket["tenant_id"] != tenant["id"]:
        raise Refused(403, "ticket_not_valid")
    if ticket["status"] != "paid":
        raise Refused(403, "ticket_not_valid")
    if inventory.owner(ticket["event_id"], ticket["seat"]) != ticket["order_id"]:
        raise Refused(403, "ticket_not_valid")
    if not db.row(
        "UPDATE tickets SET scan_id = %s"
        " WHERE order_id = %s AND seat = %s AND coalesce(scan_id, %s) = %s RETURNING 1",
        *(scan_id, ticket["order_id"], ticket["seat"], scan_id, scan_id),
    ):
        raise Refused(409, "already_admitted")
    return {"event_id": ticket["event_id"], "seat": ticket["seat"]}
