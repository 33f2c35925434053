"""One process for each instance of the API. `ops scale` adds instances."""

import os
from typing import Any

wsgi_app = "ticketing.api.app:app"
bind = f"127.0.0.1:{os.environ.get('PORT', '8000')}"
worker_class = "gthread"
workers = 1
threads = int(os.environ.get("THREADS", "16"))
graceful_timeout = 1
loglevel = "warning"


def post_worker_init(_: Any) -> None:
    from ticketing import process

    process.start()
