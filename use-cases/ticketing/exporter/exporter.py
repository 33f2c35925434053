"""Metrics of pgbouncer, nginx and the stream of jobs, and of how far the orders have got."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from typing import Any
from urllib.request import urlopen

import psycopg
import redis
from prometheus_client import CollectorRegistry, Metric, start_http_server
from psycopg.rows import dict_row

Sample = tuple[str, dict[str, str], float]
ORDERS = """
SELECT
    count(*) AS ticketing_orders_due_a_mail,
    count(*) FILTER (WHERE mailed_at IS NULL) AS ticketing_orders_overdue_a_mail,
    (SELECT count(*) FROM orders WHERE status = 'pending') AS ticketing_orders_pending,
    (SELECT count(*) FROM outbox WHERE NOT published) AS ticketing_outbox_unpublished
FROM orders WHERE paid_at BETWEEN now() - interval '8s' AND now() - interval '4s'
"""
client = redis.Redis.from_url(os.environ["REDIS_URL"], decode_responses=True, socket_timeout=1)
latest: list[Sample] = []


@cache
def connection(variable: str) -> psycopg.Connection[Any]:
    options: dict[str, Any] = {"cursor_factory": psycopg.ClientCursor, "row_factory": dict_row}
    return psycopg.connect(os.environ[variable], autocommit=True, connect_timeout=2, **options)


def rows(variable: str, query: str) -> list[dict[str, Any]]:
    if connection(variable).closed:
        connection.cache_clear()
    return connection(variable).execute(query).fetchall()


def postgres() -> Iterator[Sample]:
    yield from ((name, {}, value) for name, value in rows("POSTGRES_URL", ORDERS)[0].items())


def pgbouncer() -> Iterator[Sample]:
    for pool in rows("PGBOUNCER_URL", "SHOW POOLS"):
        for name in ("cl_active", "cl_waiting", "sv_active", "sv_idle", "maxwait"):
            yield f"pgbouncer_{name}", {"database": pool["database"]}, pool[name]


def queue() -> Iterator[Sample]:
    for stream in ("jobs", "jobs:dead"):
        yield "redis_stream_length", {"stream": stream}, client.xlen(stream)
    for group in client.xinfo_groups("jobs"):
        for name in ("pending", "lag"):
            yield f"redis_stream_group_{name}", {"group": group["name"]}, group.get(name)


def nginx() -> Iterator[Sample]:
    with urlopen(f"{os.environ['NGINX_URL']}/nginx-status", timeout=1) as reply:
        numbers = [int(it) for it in reply.read().split() if it.isdigit()]
    yield "nginx_connections_active", {}, numbers[0]
    yield "nginx_requests_total", {}, numbers[3]


def read(source: Callable[[], Iterator[Sample]]) -> list[Sample]:
    with suppress(psycopg.Error, redis.RedisError, OSError):
        return [*source(), ("exporter_source_up", {"source": source.__name__}, 1)]
    return [("exporter_source_up", {"source": source.__name__}, 0)]


class Latest:
    def collect(self) -> Iterator[Metric]:
        found: dict[str, Metric] = {}
        for name, labels, value in latest:
            metric = found.setdefault(name, Metric(name, name.replace("_", " "), "unknown"))
            metric.add_sample(name, labels, float(value or 0))
        return iter(found.values())


registry = CollectorRegistry()
registry.register(Latest())
start_http_server(int(os.environ["PORT"]), "127.0.0.1", registry)
while True:
    # Apart from the scrapes, which a slow database must not hold up.
    latest = [it for source in (postgres, pgbouncer, queue, nginx) for it in read(source)]
    time.sleep(0.5)
