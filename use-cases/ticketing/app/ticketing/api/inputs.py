"""What a request names and sends, checked."""

import hmac
import re
from typing import Any

from flask import request

from ticketing import db
from ticketing.db import Row
from ticketing.errors import Refused

EMAIL = re.compile(r"[^@\s]+@[^@\s]+\.[^@\s]+")
UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def tenant(slug: str) -> Row:
    if not (found := db.row("SELECT * FROM tenants WHERE slug = %s", slug)):
        raise Refused(404, "no_such_box_office")
    return found


def is_staff(tenant: Row) -> bool:
    given = request.headers.get("Authorization", "").removeprefix("Bearer ")
    return same(given, tenant["office_key"])


def staffed_tenant(slug: str) -> Row:
    if not is_staff(found := tenant(slug)):
        raise Refused(401, "staff_only")
    return found


def event(tenant: Row, event_id: int) -> Row:
    query = "SELECT * FROM events WHERE id = %s AND tenant_id = %s"
    if not (found := db.row(query, event_id, tenant["id"])):
        raise Refused(404, "no_such_event")
    return found


def same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(), secret.encode())


def field(name: str, kind: type, pattern: re.Pattern[str] | None = None) -> Any:
    body = request.get_json(silent=True)
    value = body.get(name) if isinstance(body, dict) else None
    if type(value) is not kind or value == "" or (pattern and not pattern.fullmatch(value)):
        raise Refused(400, f"bad_{name}")
    return value
