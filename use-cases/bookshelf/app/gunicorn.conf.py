import os
import tempfile
from typing import Any
from urllib.request import build_opener, install_opener

os.environ["PROMETHEUS_MULTIPROC_DIR"] = tempfile.mkdtemp(prefix="metrics-")

from prometheus_client import CollectorRegistry, ProcessCollector, multiprocess, start_http_server

# Once, here: building it loads the certificates, and each new thread would race to do that.
install_opener(build_opener())

wsgi_app = "bookshelf.web:app"
bind = f"{os.environ.get('HOST', '127.0.0.1')}:{os.environ.get('PORT', '8000')}"
workers = 1
threads = 16
worker_connections = 100
backlog = 128
graceful_timeout = 0
control_socket_disable = True


def when_ready(master: Any) -> None:
    """The master serves the metrics, at a higher priority than the workers have."""
    registry = CollectorRegistry()
    multiprocess.MultiProcessCollector(registry)
    ProcessCollector(pid=lambda: max(master.WORKERS, default=master.pid), registry=registry)
    start_http_server(int(os.environ.get("METRICS_PORT", "8001")), bind.split(":")[0], registry)


def post_fork(master: Any, worker: Any) -> None:
    os.nice(4)


def post_worker_init(worker: Any) -> None:
    from bookshelf import outbox, settings

    settings.announce()
    outbox.start()


def child_exit(master: Any, worker: Any) -> None:
    multiprocess.mark_process_dead(worker.pid)
