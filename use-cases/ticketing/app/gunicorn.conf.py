"""One process for each instance of the API. `ops scale` adds instances."""

import os
import threading
from typing import Any

wsgi_app = "ticketing.api.app:app"
bind = f"127.0.0.1:{os.environ.get('PORT', '8000')}"
worker_class = "gthread"
workers = 1
threads = int(os.environ.get("THREADS", "16"))
graceful_timeout = 1
loglevel = "warning"
preload_app = True


def on_starting(_: Any) -> None:
    import manage

    manage.migrate()


def post_worker_init(worker: Any) -> None:
    from ticketing import process

    process.start()
    # Every thread starts now, and not in the first rush.
    together = threading.Barrier(threads)
    for _ in range(threads):
        worker.tpool.submit(together.wait, 1)
