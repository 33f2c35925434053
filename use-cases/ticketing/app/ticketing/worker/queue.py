"""Jobs go from the outbox to a Redis stream, and from there to the consumers."""

import json
import time

import psycopg
import redis
from prometheus_client import Counter

from ticketing import db, log, settings
from ticketing.errors import Unavailable
from ticketing.worker import jobs

STREAM, GROUP = "jobs", "workers"
# Jobs that failed in a way that trying again will not mend.
DEAD = "jobs:dead"
RELAY_BATCH = 100
PAUSE_AFTER_FAILURE_SECONDS = 0.25
JOBS = Counter("ticketing_jobs", "Jobs that were tried.", ["kind", "outcome"])

client = redis.Redis.from_url(settings.REDIS_URL, decode_responses=True, socket_timeout=5)


def relay() -> None:
    with db.transaction() as connection:
        waiting = connection.execute(
            "SELECT * FROM outbox WHERE NOT published ORDER BY id LIMIT %s FOR UPDATE SKIP LOCKED",
            (RELAY_BATCH,),
        ).fetchall()
        if not waiting:
            return
        with client.pipeline(transaction=False) as batch:
            for it in waiting:
                job = {"id": it["id"], "kind": it["kind"], "payload": json.dumps(it["payload"])}
                batch.xadd(STREAM, {**job, "request_id": it["request_id"] or ""})
            batch.execute()
        ids = [it["id"] for it in waiting]
        connection.execute("UPDATE outbox SET published = true WHERE id = ANY(%s)", (ids,))


def trim() -> None:
    """Drop what every group has dealt with."""
    oldest = [
        client.xpending(STREAM, group["name"])["min"] or group["last-delivered-id"]
        for group in client.xinfo_groups(STREAM)
    ]
    client.xtrim(STREAM, minid=min(int(it.partition("-")[0]) for it in oldest))


def consume(consumer: str) -> None:
    for entry_id, job in _take(consumer):
        log.request_id.set(job.get("request_id"))
        began, outcome = time.monotonic(), _attempt(job)
        JOBS.labels(job["kind"], outcome).inc()
        if outcome == "retry":
            time.sleep(PAUSE_AFTER_FAILURE_SECONDS)
            continue
        client.xack(STREAM, GROUP, entry_id)
        ms = round((time.monotonic() - began) * 1000)
        log.info("job", job_id=int(job["id"]), kind=job["kind"], outcome=outcome, ms=ms)


def _take(consumer: str) -> list[tuple[str, dict[str, str]]]:
    """A job that was left unfinished, or else a new one."""
    idle = int(settings.RETRY_JOB_AFTER_SECONDS * 1000)
    try:
        if claimed := client.xautoclaim(STREAM, GROUP, consumer, idle, count=1)[1]:
            return claimed
    except redis.ResponseError as error:
        if "NOGROUP" not in str(error):
            raise
        client.xgroup_create(STREAM, GROUP, "0", mkstream=True)
    read = client.xreadgroup(GROUP, consumer, {STREAM: ">"}, count=1, block=2000)
    return read[0][1] if read else []


def _attempt(job: dict[str, str]) -> str:
    try:
        return jobs.run(int(job["id"]), job["kind"], json.loads(job["payload"]))
    except (Unavailable, psycopg.OperationalError) as error:
        log.warning("job will be retried", job_id=int(job["id"]), error=str(error))
        return "retry"
    except Exception as error:
        client.xadd(DEAD, {**job, "error": repr(error)})
        return "dead"
