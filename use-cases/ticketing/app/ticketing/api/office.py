"""What a box office's staff call, with its key."""

from datetime import datetime
from typing import Any

from flask import Blueprint, Response

from ticketing import db, inventory, log, outbox, reports
from ticketing.api import inputs
from ticketing.errors import Refused

routes = Blueprint("office", __name__, url_prefix="/t/<slug>/office")


@routes.get("/summary")
def summary(slug: str) -> Any:
    return reports.summary(inputs.staffed_tenant(slug))


@routes.get("/years/<int:year>")
def year(slug: str, year: int) -> Any:
    return {"months": reports.closed_year(inputs.staffed_tenant(slug), year)}


@routes.get("/orders.csv")
def export(slug: str) -> Response:
    return Response(reports.orders_csv(inputs.staffed_tenant(slug)), mimetype="text/csv")


@routes.get("/events/<int:event_id>/seats")
def sold_seats(slug: str, event_id: int) -> Any:
    inputs.event(inputs.staffed_tenant(slug), event_id)
    return {"sold": inventory.sold_seats(event_id)}


@routes.post("/events")
def add_event(slug: str) -> Any:
    title, price = inputs.field("title", str), inputs.field("price_cents", int)
    sections, blocked = inputs.field("sections", dict), inputs.field("blocked", list)
    event = db.row(
        "INSERT INTO events (tenant_id, title, starts_at, price_cents)"
        " VALUES (%s, %s, %s, %s) RETURNING id",
        *(inputs.staffed_tenant(slug)["id"], title, _start(), price),
    )
    inventory.add_seats(event["id"], sections, blocked)
    db.rows("UPDATE events SET on_sale = true WHERE id = %s", event["id"])
    return event, 201


@routes.patch("/events/<int:event_id>")
def move_event(slug: str, event_id: int) -> Any:
    event, start = inputs.event(inputs.staffed_tenant(slug), event_id), _start()
    with db.transaction() as connection:
        connection.execute("UPDATE events SET starts_at = %s WHERE id = %s", (start, event_id))
        connection.execute(
            "INSERT INTO event_moves (event_id, was_at) VALUES (%s, %s)",
            (event_id, event["starts_at"]),
        )
    return {"id": event_id}


@routes.post("/events/<int:event_id>/announcements")
def announce(slug: str, event_id: int) -> Any:
    """One mail to each paid order of the event."""
    inputs.event(inputs.staffed_tenant(slug), event_id)
    with db.transaction() as connection:
        made = connection.execute(
            "INSERT INTO announcements (event_id, text) VALUES (%s, %s) RETURNING id",
            (event_id, inputs.field("text", str)),
        ).fetchone()
        query = "SELECT id FROM orders WHERE event_id = %s AND status = 'paid' ORDER BY id"
        paid = connection.execute(query, (event_id,)).fetchall()
        for order in paid:
            outbox.add(connection, "announcement", announcement_id=made["id"], order_id=order["id"])
    log.info("announcement queued", announcement_id=made["id"], mails=len(paid))
    return {"id": made["id"], "mails": len(paid)}, 202


def _start() -> datetime:
    try:
        return datetime.fromisoformat(inputs.field("starts_at", str))
    except ValueError:
        raise Refused(400, "bad_starts_at") from None
