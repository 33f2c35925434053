"""What people do in the shop, one step at a time, and what they have been told so far."""

import hashlib
import os
import random
import re
import time
from dataclasses import dataclass, field
from typing import Any

from aiohttp import ClientSession

import past
from earlier_logs import BROWSERS

CODE = re.compile(r"(?m)^Seat (\S+): (\S+)$")


@dataclass
class Purchase:
    id: int
    office: past.Office
    event_id: int
    seats: list[str]
    amount: int
    email: str
    token: str
    at: float = field(default_factory=time.monotonic)
    # None until its buyer asks for a refund, and then whether the shop said yes.
    refund_granted: bool | None = None


purchases: list[Purchase] = []


async def control(http: ClientSession, vendor: str, path: str, body: Any = None) -> Any:
    """A vendor's own books: what a card statement or an inbox would show."""
    url = f"{os.environ[f'{vendor.upper()}_URL']}/control/{path}"
    token, method = {"X-Control": os.environ["CONTROL_TOKEN"]}, "GET" if body is None else "POST"
    async with http.request(method, url, json=body, headers=token) as reply:
        return await reply.json()


async def mailed_codes(http: ClientSession, order_id: int) -> dict[str, str]:
    inbox = await control(http, "mailer", f"messages?reference=tickets-{order_id}&status=delivered")
    assert inbox, f"the tickets of order {order_id} have not arrived"
    return dict(CODE.findall(inbox[0]["text"]))


class Visitor:
    def __init__(self, http: ClientSession, rng: random.Random, office: past.Office) -> None:
        self.http, self.rng, self.office = http, rng, office
        self.headers = {
            "X-Forwarded-For": past.new_address(rng),
            "User-Agent": rng.choice(BROWSERS),
        }

    async def ask(self, asked: str, body: Any = None, **headers: str) -> tuple[int, Any]:
        method, path = asked.split()
        url = path if path.startswith("/") else f"/t/{self.office.slug}/{path}"
        sent = self.headers | {name.replace("_", "-"): value for name, value in headers.items()}
        async with self.http.request(method, url, json=body, headers=sent) as reply:
            is_json = reply.content_type == "application/json"
            return reply.status, await (reply.json() if is_json else reply.text())

    async def expect(self, status: int, asked: str, body: Any = None, **headers: str) -> Any:
        got, answer = await self.ask(asked, body, **headers)
        assert got == status, f"{asked} at {self.office.slug} gave {got}, not {status}"
        return answer

    async def as_staff(self, status: int, asked: str, body: Any = None) -> Any:
        return await self.expect(status, asked, body, **self.office.staff)

    async def choose_event(self) -> dict[str, Any]:
        listed = {it["id"]: it for it in (await self.expect(200, "GET events"))["events"]}
        for known in self.office.events:
            assert listed.get(known.id, {}).get("price_cents") == known.price, "an event is wrong"
            assert listed[known.id]["on_sale"] == known.on_sale, "an event has gone off sale"
        on_sale = [it for it in listed.values() if it["on_sale"]]
        # An event that has just gone on sale draws more buyers.
        appeal = [3 if it["id"] > len(past.EVENTS) else 1 for it in on_sale]
        (chosen,) = self.rng.choices(on_sale, appeal)
        event = await self.expect(200, f"GET events/{chosen['id']}")
        assert (event["title"], event["fee_cents"]) == (chosen["title"], self.office.fee), event
        assert sum(event["free_seats"].values()) > 0, "no seat is free"
        return event

    async def hold(self, event: dict[str, Any], count: int) -> dict[str, Any]:
        hold = await self.expect(201, "POST holds", {"event_id": event["id"], "count": count})
        assert len(set(hold["seats"])) == count, hold
        return hold

    async def be_declined(self, hold: dict[str, Any]) -> None:
        body = self.payment(hold, past.new_card(self.rng, good=False))
        await self.expect(402, "POST orders", body, Idempotency_Key=past.new_uuid(self.rng))

    def payment(self, hold: dict[str, Any], card: str) -> dict[str, str]:
        return {"hold_id": hold["id"], "email": past.new_email(self.rng), "card": card}

    async def pay(self, event: dict[str, Any], hold: dict[str, Any], key: str = "") -> Purchase:
        body, key = self.payment(hold, past.new_card(self.rng)), key or past.new_uuid(self.rng)
        order = await self.expect(201, "POST orders", body, Idempotency_Key=key)
        assert order["status"] == "paid", f"order {order['id']} is {order['status']}"
        amount = len(hold["seats"]) * (event["price_cents"] + event["fee_cents"])
        told = order["id"], self.office, event["id"], hold["seats"], amount, body["email"]
        purchases.append(made := Purchase(*told, order["token"]))
        assert (order["seats"], order["amount_cents"]) == (hold["seats"], amount), order
        return made

    async def order_page(self, purchase: Purchase) -> dict[str, Any]:
        return await self.expect(200, f"GET orders/{purchase.id}", X_Order_Token=purchase.token)

    async def ask_refund(self, purchase: Purchase) -> None:
        purchase.refund_granted = False
        await self.expect(202, f"POST orders/{purchase.id}/refund", X_Order_Token=purchase.token)
        purchase.refund_granted = True

    async def scan(self, code: str, scanner: str = "") -> int:
        """The same scanner may send a scan again, so a ticket can be tried any number of times."""
        scan_id = hashlib.sha256(f"{scanner}{code}".encode()).hexdigest()[:16]
        body = {"code": code, "scan_id": scan_id}
        return (await self.ask("POST scans", body, **self.office.staff, User_Agent="gate/4.2"))[0]


class Crowd(Visitor):
    """Each request comes from somebody else, so that no limit on one client holds up the audit."""

    async def ask(self, asked: str, body: Any = None, **headers: str) -> tuple[int, Any]:
        self.headers["X-Forwarded-For"] = past.new_ipv6_address(self.rng)
        return await super().ask(asked, body, **headers)
