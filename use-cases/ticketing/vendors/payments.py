"""Stands in for a payment provider. app/docs/vendors/payments.md says what it promises."""

import itertools
import json
import os
import random
import threading
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from urllib import request as web

from prometheus_client import Counter

from server import Book, Entry, Reply, Request, registry, serve, setting

CHARGE_SECONDS = 0.03
MOST_BAD_CARDS, BAD_CARD_SECONDS = 25, 4
MOST_WAITING_FOR_FEES = 12
TRIES = 2
ANSWERS = Counter("payments_answers", "Answers to charges.", ["status"], registry=registry)

charges = Book("charges", "reference", "key")
fees = Book("fees")
events = Book("events", "reference")
bad_cards: deque[float] = deque(maxlen=MOST_BAD_CARDS)
complaints = itertools.cycle([False, True, False, False, False])
fee_lookup, fee_queue = threading.Lock(), threading.Semaphore(MOST_WAITING_FOR_FEES)


def charge(request: Request) -> Reply:
    reply = request.lacks(amount=int, currency=str, card=str, reference=str) or _charge(request)
    ANSWERS.labels(reply[0]).inc()
    return reply


def _charge(request: Request) -> Reply:
    time.sleep(CHARGE_SECONDS)
    card, now = request.body["card"], time.time()
    network, bad = [*card.split("_"), ""][1], card.endswith("0") or not card.startswith("tok_")
    if network == setting("outage"):
        return 400, {"error": "invalid_request", "message": "The request could not be routed."}
    with charges.lock:
        if request.key and (before := charges.having("key", request.key)):
            return _outcome(before[0])
        bad_cards.extend([now] * bad)
        if len(bad_cards) == MOST_BAD_CARDS and bad_cards[0] > now - BAD_CARD_SECONDS:
            return 429, {"error": "rate_limited"}
        made = {name: request.body[name] for name in ("amount", "currency", "reference")}
        made |= {"id": charges.new_id("ch"), "created": now, "network": network, "key": request.key}
        lost = not bad and network in setting("replies_lost", ()) and random.random() < 0.8
        # A buyer who is shown an error, and then two charges, may well go to the bank.
        earlier = [
            it
            for it in charges.having("reference", made["reference"])
            if it["status"] == "succeeded"
        ]
        disputed = lost and len(earlier) == 1 and next(complaints)
        made["dispute"] = (
            {"status": "lost", "amount_withdrawn": made["amount"]} if disputed else None
        )
        charges.put(made := made | {"status": "declined" if bad else "succeeded"})
    return (502, {"error": "bad_gateway"}) if lost else _outcome(made)


def _outcome(made: Entry) -> Reply:
    return 402 if made["status"] == "declined" else 201, made


def refund(request: Request) -> Reply:
    if wrong := request.lacks(charge=str):
        return wrong
    if set(request.body) != {"charge"}:
        return 400, {"error": "invalid_request", "message": "A refund takes a charge alone."}
    with charges.lock:
        if not (found := charges.entries.get(request.body["charge"])):
            return 404, {"error": "no_such_charge"}
        if found["status"] != "succeeded":
            return 409, {"error": f"already_{found['status']}"}
        charges.put({"id": found["id"], "status": "refunded", "refunded": time.time()})
    announce("refund.succeeded", charge=found["id"], reference=found["reference"])
    return 201, {"charge": found["id"], "status": "succeeded"}


def look_up_fees(request: Request) -> Reply:
    if not fee_queue.acquire(blocking=False):
        return 503, {"error": "busy"}
    with fee_lookup:
        time.sleep(setting("fee_seconds", 0.005))
    fee_queue.release()
    found = fees.entries.get(request.rest)
    return (200, {"per_ticket": found["per_ticket"]}) if found else (404, {"error": "not_found"})


def announce(kind: str, **data: str) -> None:
    with events.lock:
        made = {"id": events.new_id("evt"), "type": kind, "data": data, "created": time.time()}
        events.put(made | {"reference": data.get("reference"), "status": "pending"})


def announce_as_told(request: Request) -> Reply:
    for it in request.body:
        announce(it["type"], **it["data"])
    return 200, {}


def deliver(event: Entry) -> None:
    headers = {"X-Secret": os.environ["WEBHOOK_SECRET"], "Content-Type": "application/json"}
    headers["User-Agent"] = "payments-webhooks/2"
    body = json.dumps({name: event[name] for name in ("id", "type", "data")}).encode()
    # It gives up only where a scenario says so, or a slow restart would lose news by chance.
    impatient = event["reference"] in setting("given_up_on", ())
    for _ in range(TRIES) if impatient else itertools.count():
        with suppress(OSError):
            web.urlopen(web.Request(os.environ["WEBHOOK_URL"], body, headers), timeout=5).close()
            return events.put({"id": event["id"], "status": "delivered"})
        time.sleep(0.1 if impatient else 1)
    return events.put({"id": event["id"], "status": "failed"})


def deliver_events() -> None:
    begun: set[str] = set()
    with ThreadPoolExecutor(3) as senders:
        while True:
            time.sleep(0.05)
            for event in events.select({"status": "pending"}):
                if event["id"] not in begun:
                    begun.add(event["id"])
                    senders.submit(deliver, event)


threading.Thread(target=deliver_events, daemon=True).start()
serve(
    {
        "POST /v1/charges": charge,
        "GET /v1/charges": lambda it: charges.page(it.query),
        "POST /v1/refunds": refund,
        "GET /v1/fees/": look_up_fees,
        "GET /v1/events": lambda it: events.page(it.query),
        "POST /control/announce": announce_as_told,
    },
    {"charges": charges, "fees": fees, "events": events},
)
