"""What the API and the worker both do as they start."""

from prometheus_client import Gauge, disable_created_metrics, start_http_server

from ticketing import db, log, settings

POOL = Gauge("ticketing_db_pool", "This process's connections to pgbouncer.", ["what"])


def start() -> None:
    log.configure()
    db.pool.open(wait=True)
    for what in ("pool_size", "pool_available", "requests_waiting"):
        POOL.labels(what).set_function(lambda what=what: db.pool.get_stats()[what])
    disable_created_metrics()
    start_http_server(int(settings.number("METRICS_PORT", 9000)), "127.0.0.1")
