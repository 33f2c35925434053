"""For the use case's scripts: the database, the vendors and the shop, from outside."""

import json
import os
import random
from collections.abc import Mapping, Sequence
from typing import Any

import psycopg
import urllib3

import past

_connections = urllib3.PoolManager(maxsize=64, retries=False, timeout=10)


def database(url: str = "POSTGRES_URL", **options: Any) -> psycopg.Connection[Any]:
    return psycopg.connect(os.environ[url], **options)


def control(vendor: str, path: str, body: Any = None) -> Any:
    """With a body, it changes the vendor's books. With none, it reads them."""
    url = f"{os.environ[f'{vendor.upper()}_URL']}/control/{path}"
    token, method = {"X-Control": os.environ["CONTROL_TOKEN"]}, "GET" if body is None else "POST"
    reply = _connections.request(method, url, json=body, headers=token)
    assert reply.status == 200, reply.data
    return reply.json()


def set_at(vendor: str, **settings: Any) -> None:
    control(vendor, "settings", [{"id": name, "value": it} for name, it in settings.items()])


def buy(rng: random.Random, count: int, card: str) -> None:
    office = rng.choice(past.OFFICES)
    body = {"event_id": rng.choice(office.events[1:]).id, "count": count}
    who = {"X-Forwarded-For": past.new_address(rng), "Idempotency-Key": past.new_uuid(rng)}
    status, hold = shop("POST", f"/t/{office.slug}/holds", body, who)
    if status == 201:
        body = {"hold_id": hold["id"], "email": past.new_email(rng), "card": card}
        shop("POST", f"/t/{office.slug}/orders", body, who)


def refund_as_support(orders: Sequence[past.Order]) -> None:
    """In the provider's dashboard, so that only its webhook tells the shop."""
    references = [f"order-{it.id}" for it in orders]
    set_at("payments", given_up_on=references)
    for reference in references:
        (charge,) = control("payments", f"charges?reference={reference}")
        shop("POST", "/v1/refunds", {"charge": charge["id"]}, url=os.environ["PAYMENTS_URL"])


def shop(
    method: str, path: str, body: Any = None, headers: Mapping[str, str] = {}, url: str = ""
) -> tuple[int, Any]:
    """The status is 0 where there was no answer."""
    try:
        reply = _connections.request(
            method, (url or os.environ["SHOP_URL"]) + path, json=body, headers=headers
        )
    except urllib3.exceptions.HTTPError:
        return 0, None
    is_json = reply.headers.get("Content-Type") == "application/json"
    return reply.status, json.loads(reply.data) if is_json and reply.data else None
