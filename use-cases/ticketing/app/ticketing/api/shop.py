"""What buyers call."""

from typing import Any

from flask import Blueprint, request

from ticketing import db, fees, inventory, orders, settings, tickets
from ticketing.api import inputs
from ticketing.db import Row
from ticketing.errors import Refused

routes = Blueprint("shop", __name__, url_prefix="/t/<slug>")


@routes.get("/events")
def list_events(slug: str) -> Any:
    query = "SELECT * FROM events WHERE tenant_id = %s ORDER BY starts_at, id"
    return {"events": [_event(it) for it in db.rows(query, inputs.tenant(slug)["id"])]}


@routes.get("/events/<int:event_id>")
def show_event(slug: str, event_id: int) -> Any:
    event = inputs.event(tenant := inputs.tenant(slug), event_id)
    return {
        **_event(event),
        "currency": tenant["currency"],
        "fee_cents": fees.per_ticket(tenant),
        "free_seats": inventory.free_seats(event_id),
    }


@routes.post("/holds")
def hold_seats(slug: str) -> Any:
    event_id, count = inputs.field("event_id", int), inputs.field("count", int)
    if not 1 <= count <= settings.MOST_SEATS_IN_AN_ORDER:
        raise Refused(400, "bad_count")
    if not inputs.event(inputs.tenant(slug), event_id)["on_sale"]:
        raise Refused(409, "not_on_sale")
    return inventory.hold(event_id, count), 201


@routes.post("/orders")
def checkout(slug: str) -> Any:
    hold_id = inputs.field("hold_id", str, inputs.UUID)
    email, card = inputs.field("email", str, inputs.EMAIL), inputs.field("card", str)
    if not (key := request.headers.get("Idempotency-Key")):
        raise Refused(400, "no_idempotency_key")
    tenant, hold = inputs.tenant(slug), inventory.find_hold(hold_id)
    event = inputs.event(tenant, hold["event_id"])
    order = orders.place(tenant, event, hold, email, card, key)
    return {**_order(order), "token": order["token"]}, 201


@routes.get("/orders/<int:order_id>")
def show_order(slug: str, order_id: int) -> Any:
    order = _own_order(slug, order_id)
    with db.pool.connection() as connection:
        return {**_order(order), "tickets": tickets.of_order(connection, order)}


@routes.post("/orders/<int:order_id>/refund")
def refund_order(slug: str, order_id: int) -> Any:
    orders.ask_refund(_own_order(slug, order_id))
    return {"id": order_id}, 202


def _own_order(slug: str, order_id: int) -> Row:
    """For its buyer, who has its token, and for the box office."""
    tenant, order = inputs.tenant(slug), orders.get(order_id)
    if order and order["tenant_id"] == tenant["id"]:
        token = request.headers.get("X-Order-Token", "")
        if inputs.same(token, str(order["token"])) or inputs.is_staff(tenant):
            return order
    raise Refused(404, "no_such_order")


def _event(event: Row) -> Row:
    shown = {key: event[key] for key in ("id", "title", "price_cents", "on_sale")}
    return {**shown, "starts_at": event["starts_at"].isoformat()}


def _order(order: Row) -> Row:
    return {key: order[key] for key in ("id", "event_id", "seats", "amount_cents", "status")}
