"""The client of the inventory service, which alone writes seats, holds and blocks."""

from typing import Any
from urllib.parse import quote

from ticketing import settings
from ticketing.db import Row
from ticketing.errors import Refused
from ticketing.remote import Remote

_service = Remote("inventory", settings.INVENTORY_URL, settings.INVENTORY_TIMEOUT_SECONDS)


def _ask(method: str, path: str, body: Any = None) -> Any:
    reply = _service.call(method, path, body)
    if 400 <= reply.status < 500:
        raise Refused(reply.status, reply.json()["error"])
    return _service.result(reply)


def free_seats(event_id: int) -> dict[str, int]:
    """By section."""
    return _ask("GET", f"/events/{event_id}/free")


def sold_seats(event_id: int) -> dict[str, int]:
    """The order that has each."""
    return _ask("GET", f"/events/{event_id}/sold")


def owner(event_id: int, seat: str) -> int | None:
    return _ask("GET", f"/events/{event_id}/seats/{quote(seat)}")["order_id"]


def add_seats(event_id: int, sections: Any, blocked: Any) -> None:
    _ask("POST", f"/events/{event_id}/seats", {"sections": sections, "blocked": blocked})


def hold(event_id: int, count: int) -> Row:
    return _ask("POST", f"/events/{event_id}/holds", {"count": count})


def find_hold(hold_id: str) -> Row:
    return _ask("GET", f"/holds/{hold_id}")


def sell(order: Row) -> None:
    _ask("POST", f"/holds/{order['hold_id']}/sale", {"order_id": order["id"]})


def release(order: Row, key: str) -> None:
    """A call with a key that was used before does nothing."""
    _ask("POST", f"/events/{order['event_id']}/releases", {"seats": order["seats"], "key": key})
