"""What the payment provider calls."""

from typing import Any

from flask import Blueprint, g, request

from ticketing import db, orders, payments, settings
from ticketing.api import inputs
from ticketing.errors import Refused

routes = Blueprint("webhooks", __name__, url_prefix="/webhooks")


@routes.post("/payments")
def payments_event() -> Any:
    if not inputs.same(request.headers.get("X-Secret", ""), settings.PAYMENTS_WEBHOOK_SECRET):
        raise Refused(401, "bad_secret")
    event_id, kind, data = (
        inputs.field("id", str),
        inputs.field("type", str),
        inputs.field("data", dict),
    )
    g.fields = {"event": event_id}
    if kind == "fees.updated":
        query = "UPDATE tenants SET fees_version = fees_version + 1 WHERE slug = %s"
        db.rows(query, data["account"])
    elif kind == "refund.succeeded" and (order_id := payments.order_id_of(data["reference"])):
        orders.record_refund(order_id, key=event_id)
    return {"received": True}
