"""For the use case's scripts: the database, the vendors and the shop, from outside."""

import json
import os
from collections.abc import Mapping
from typing import Any

import psycopg
import urllib3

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
