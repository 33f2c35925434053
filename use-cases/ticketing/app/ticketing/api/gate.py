"""What the scanners at the gates call."""

from typing import Any

from flask import Blueprint

from ticketing import tickets
from ticketing.api import inputs

routes = Blueprint("gate", __name__, url_prefix="/t/<slug>")


@routes.post("/scans")
def scan(slug: str) -> Any:
    code, scan_id = inputs.field("code", str), inputs.field("scan_id", str)
    return tickets.admit(inputs.staffed_tenant(slug), code, scan_id)
