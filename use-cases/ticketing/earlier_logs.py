"""Three hours of logs before the run, in place of the lines that the services' start left."""

import json
import os
import random
from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import past

BROWSERS = ("Mozilla/5.0 (iPhone)", "Mozilla/5.0 (Android)", "Mozilla/5.0 (Windows NT 10.0)")
STRAYS = ("/wp-login.php", "/favicon.ico", "/robots.txt", "/.env", "/t/old-mil/events")
VISITS = 900


class Logs:
    def __init__(self, now: float) -> None:
        self.now, self.rng = now, random.Random(2)
        self.lines: dict[str, list[tuple[float, str]]] = defaultdict(list)

    def at(self, age: float) -> datetime:
        return datetime.fromtimestamp(self.now - age, UTC)

    def add(self, service: str, age: float, level: str, message: str, **fields: Any) -> None:
        time = self.at(age).isoformat(timespec="milliseconds")
        line = {"time": time, "level": level, "message": message, **fields}
        tight = (",", ":") if service == "inventory" else None
        self.lines[service].append((-age, json.dumps(line, separators=tight)))

    def request(self, age: float, who: dict[str, str], asked: str, status: int, *inner: str) -> str:
        """`inner` is what the API asked of the inventory."""
        rng, (method, path) = self.rng, asked.split()
        id, ms = f"{rng.getrandbits(128):032x}", rng.randint(3, 14) + 50 * path.endswith("orders")
        for call in inner:
            own = dict(zip(("method", "path"), call.split(), strict=True))
            self.add(
                "inventory",
                age + 0.002,
                "info",
                "request",
                request_id=id,
                **own,
                status=200,
                ms=rng.randint(1, 6),
            )
        if path.startswith("/t/"):
            fields = {"request_id": id, "method": method, "path": path, "status": status, "ms": ms}
            if reason := {402: "card_declined", 404: "no_such_box_office"}.get(status):
                fields["error"] = reason
            self.add(rng.choice(("api", "api.2")), age, "info", "request", **fields)
        line = {"time": self.at(age).isoformat(timespec="seconds"), "request_id": id}
        line |= {"client": who["client"], "method": method, "path": path, "status": status}
        line |= {"seconds": (ms + 2) / 1000, "agent": who["agent"]}
        self.lines["nginx"].append((-age, json.dumps(line, separators=(",", ":"))))
        return id

    def visit(self, age: float, event: past.Event) -> dict[str, str]:
        who = {"client": past.new_address(self.rng), "agent": self.rng.choice(BROWSERS)}
        events = f"GET /t/{event.office.slug}/events"
        self.request(age + 0.02, who, events, 200)
        self.request(age, who, f"{events}/{event.id}", 200, f"GET /events/{event.id}/free")
        return who

    def purchase(self, order: past.Order, job: int) -> None:
        age, event, hold = order.age, order.event, f"/holds/{past.new_uuid(self.rng)}"
        who, shop = self.visit(age + 0.15, event), f"/t/{event.office.slug}"
        self.request(age + 0.13, who, f"POST {shop}/holds", 201, f"POST /events/{event.id}/holds")
        if self.rng.random() < 0.08:
            self.request(age + 0.07, who, f"POST {shop}/orders", 402, f"GET {hold}")
        id = self.request(age, who, f"POST {shop}/orders", 201, f"GET {hold}", f"POST {hold}/sale")
        fields = {"request_id": id, "job_id": job}
        if age > 600 and self.rng.random() < 0.01:
            self.add(
                "worker",
                age - 0.1,
                "warning",
                "job will be retried",
                **fields,
                error="mailer: ProtocolError",
            )
            age -= 3
        self.add(
            "worker",
            age - 0.15,
            "info",
            "job",
            **fields,
            kind="tickets",
            outcome="done",
            ms=self.rng.randint(35, 50),
        )

    def routine(self) -> None:
        for age in range(past.LOGGED_SECONDS, 0, -300):
            rng, time = self.rng, self.at(age)
            stamp = f"{time:%Y-%m-%d %H:%M:%S}.{rng.randrange(1000):03} UTC"
            self.lines["postgres"] += [
                (-age, f"{stamp} [4] LOG:  checkpoint starting: time"),
                (
                    -age,
                    f"{stamp} [4] LOG:  checkpoint complete: wrote {rng.randint(40, 400)} buffers",
                ),
            ]
            stats = f"{1 + 3000 // age} xacts/s, xact {rng.randint(700, 2500)} us, wait 0 us"
            self.lines["pgbouncer"].append((-age, f"{stamp} [3] LOG stats: {stats}"))
        for age in (past.LOGGED_SECONDS - 200, 4100):
            stamp = f"3:M {self.at(age):%d %b %Y %H:%M:%S}.000"
            self.lines["redis"].append(
                (-age, f"{stamp} * Background AOF rewrite finished successfully")
            )


def write(now: float, first_job: int) -> None:
    logs = Logs(now)
    rng, on_sale = logs.rng, [it for it in past.EVENTS if it.on_sale]
    for number, order in enumerate(past.orders(), 1):
        if order.age < past.LOGGED_SECONDS:
            logs.purchase(order, first_job + number)
    for _ in range(VISITS):
        who = logs.visit(age := past.logged_age(rng), rng.choice(on_sale))
        if rng.random() < 0.05:
            logs.request(age + 1, who, f"GET {rng.choice(STRAYS)}", 404)
    logs.routine()
    # Each service appends, so its own lines follow these.
    for service, lines in logs.lines.items():
        lines.sort(key=lambda it: it[0])
        Path(os.environ["LOGS_DIR"], f"{service}.log").write_text(
            "".join(f"{it}\n" for _, it in lines)
        )
