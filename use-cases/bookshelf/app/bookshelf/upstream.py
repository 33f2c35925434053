"""Calls to book-metadata."""

import json
from typing import Any
from urllib.parse import urlencode
from urllib.request import urlopen

from bookshelf import metrics, settings


def call(path: str, params: dict[str, str], body: Any = None) -> Any:
    url = f"{settings.METADATA_URL}{path}?{urlencode(params)}"
    data = None if body is None else json.dumps(body).encode()
    metrics.UPSTREAM.labels(path).inc()
    with urlopen(url, data, timeout=settings.METADATA_TIMEOUT_SECONDS) as reply:
        return json.load(reply)
