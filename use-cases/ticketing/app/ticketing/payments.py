"""The client of the payment provider. Its terms are in docs/vendors/payments.md."""

from ticketing import log, settings
from ticketing.db import Row
from ticketing.errors import Refused
from ticketing.remote import Remote

TRIES = 2
_provider = Remote("payments", settings.PAYMENTS_URL, settings.PAYMENTS_TIMEOUT_SECONDS)


def reference(order_id: int) -> str:
    return f"order-{order_id}"


def order_id_of(reference: str) -> int | None:
    number = reference.removeprefix("order-")
    return int(number) if number.isdigit() else None


def charge(order: Row, currency: str, card: str) -> str:
    """Returns the charge's id."""
    body = {
        "amount": order["amount_cents"],
        "currency": currency,
        "card": card,
        "reference": reference(order["id"]),
    }
    for attempt in range(1, TRIES + 1):
        reply = _provider.call("POST", "/v1/charges", body, key=f"{body['reference']}-{attempt}")
        if reply.status != 502:
            break
        log.warning("payment gateway error", order_id=order["id"], attempt=attempt)
    if reply.status == 402:
        raise Refused(402, "card_declined")
    return _provider.result(reply)["id"]


def find_charge(order: Row) -> str | None:
    reply = _provider.call("GET", f"/v1/charges?reference={reference(order['id'])}")
    made = (it["id"] for it in _provider.result(reply)["data"] if it["status"] == "succeeded")
    return next(made, None)


def refund(charge_id: str) -> None:
    body = {"charge": charge_id}
    reply = _provider.call("POST", "/v1/refunds", body, key=f"refund-{charge_id}")
    if reply.status != 409:
        _provider.result(reply)
