"""Stands in for a mail provider. app/docs/vendors/mailer.md says what it promises."""

import threading
import time
from collections import deque

from prometheus_client import Counter

from server import Book, Reply, Request, registry, serve, setting

LOCKED_SECONDS = 3
ACCEPTED = Counter("mailer_accepted", "Messages taken.", registry=registry)
DELIVERED = Counter("mailer_delivered", "Messages that reached an inbox.", registry=registry)

messages = Book("messages", "reference", "key")
recent: deque[float] = deque()
locked_until = 0.0


def send(request: Request) -> Reply:
    fields = dict.fromkeys(("from", "to", "subject", "text", "reference"), str)
    if wrong := request.lacks(**fields):
        return wrong
    limit = {"X-RateLimit-Limit": str(setting("per_second", 500))}
    if _over_the_limit():
        return 429, {"error": "rate_limited"}, limit | {"Retry-After": str(LOCKED_SECONDS)}
    time.sleep(setting("seconds", 0.03))
    if request.caller_left():
        return 408, {"error": "abandoned"}
    with messages.lock:
        if not (made := request.key and next(iter(messages.having("key", request.key)), None)):
            made = {name: request.body[name] for name in fields} | _fate(request.body)
            made |= {"id": messages.new_id("msg"), "created": time.time(), "key": request.key}
            messages.put(made)
            ACCEPTED.inc()
            DELIVERED.inc(made["status"] == "delivered")
    return 202, {name: made[name] for name in ("id", "status", "reason") if name in made}, limit


def _over_the_limit() -> bool:
    global locked_until
    with messages.lock:
        recent.append(now := time.monotonic())
        while recent[0] < now - 1:
            recent.popleft()
        if over := len(recent) > setting("per_second", 500) or now < locked_until:
            locked_until = now + LOCKED_SECONDS
        return over


def _fate(message: dict[str, str]) -> dict[str, str]:
    if message["from"].rpartition("@")[2].rstrip(">") not in setting("verified", ()):
        return {"status": "rejected", "reason": "sender_not_verified"}
    return {"status": "queued" if _held_up(message) else "delivered"}


def _held_up(message: dict[str, str]) -> bool:
    return message["to"].rpartition("@")[2] in setting("outage", ())


def deliver_queued() -> None:
    while True:
        time.sleep(0.25)
        for message in messages.select({"status": "queued"}):
            if not _held_up(message):
                messages.put({"id": message["id"], "status": "delivered"})
                DELIVERED.inc()


threading.Thread(target=deliver_queued, daemon=True).start()
serve(
    {"POST /v1/messages": send, "GET /v1/messages": lambda it: messages.page(it.query)},
    {"messages": messages},
)
