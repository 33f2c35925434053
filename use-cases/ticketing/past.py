"""The box offices, and what they had sold before a run began. It is the same in every run."""

import os
import random
import uuid
from dataclasses import dataclass
from functools import cache

SECTIONS = {"A": 600, "B": 900, "C": 1000}
BLOCKED = [f"C-{number}" for number in range(701, 1001)]
SHOWS = ("String Quartet", "Jazz Night", "The Winter Play", "Comedy Hour", "Brass Band")
NETWORKS = ("visa", "mastercard", "amex")
MAIL_DOMAINS = ("example.com", "example.org", "example.net")
PLATFORM_DOMAIN = "tickets.example"
ORDERS, LOGGED_ORDERS, LOGGED_SECONDS = 1800, 700, 3 * 3600


@dataclass(frozen=True)
class Office:
    id: int
    name: str
    currency: str
    fee: int

    @property
    def slug(self) -> str:
        return self.name.lower().replace(" ", "-")

    @property
    def domain(self) -> str:
        return f"{self.slug}.example"

    @property
    def staff(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.key}"}

    @property
    def key(self) -> str:
        return f"office_{random.Random(self.id).getrandbits(64):016x}"

    @property
    def events(self) -> list["Event"]:
        return [it for it in EVENTS if it.office == self]


@dataclass(frozen=True)
class Event:
    id: int
    office: Office
    title: str
    price: int
    on_sale: bool


@dataclass(frozen=True)
class Order:
    id: int
    event: Event
    seats: tuple[str, ...]
    email: str
    refunded: bool
    age: float
    codes: tuple[str, ...]

    @property
    def may_be_cancelled(self) -> bool:
        """Its buyer never comes to the gate, so a scenario can have support refund it."""
        return self.id % 10 == 0 and not self.refunded

    @property
    def amount(self) -> int:
        return len(self.seats) * (self.event.price + self.event.office.fee)


OFFICES = [
    Office(1, "Harbour Hall", "EUR", 150),
    Office(2, "Old Mill", "EUR", 120),
    Office(3, "North Arena", "GBP", 200),
    Office(4, "Lantern Theatre", "GBP", 95),
    Office(5, "River Stage", "USD", 175),
    Office(6, "Glass House", "USD", 130),
]
# Each box office's first event is tonight's, and its sale has closed.
EVENTS = [
    Event(
        5 * (office.id - 1) + n + 1, office, title, 1500 + 250 * ((office.id + 3 * n) % 11), n > 0
    )
    for office in OFFICES
    for n, title in enumerate(SHOWS)
]


def by_traffic() -> list[Office]:
    """The busiest first. The run's seed decides, and so it decides whom a fault hits."""
    return random.Random(int(os.environ["SEED"])).sample(OFFICES, len(OFFICES))


def new_uuid(rng: random.Random) -> str:
    return str(uuid.UUID(int=rng.getrandbits(128), version=4))


def new_email(rng: random.Random) -> str:
    return f"buyer{rng.randrange(10**7)}@{rng.choice(MAIL_DOMAINS)}"


def new_card(rng: random.Random, good: bool = True) -> str:
    return f"tok_{rng.choice(NETWORKS)}_{rng.getrandbits(40):010x}{rng.randint(1, 9) * good}"


def new_address(rng: random.Random) -> str:
    """From the ranges that are kept for examples. It only ever stands in a header."""
    if rng.random() < 0.5:
        return new_ipv6_address(rng)
    return f"{rng.choice(('192.0.2', '198.51.100', '203.0.113'))}.{rng.randrange(20, 240)}"


def new_ipv6_address(rng: random.Random) -> str:
    return "2001:db8:" + ":".join(f"{rng.randrange(1, 2**16):x}" for _ in range(6))


def counter_address(office: Office) -> str:
    """Staff sell at the counter too, many orders from the one address."""
    return f"198.51.100.{office.id + 1}"


def logged_age(rng: random.Random) -> float:
    """Traffic has been rising towards the present."""
    return 12 * ((LOGGED_SECONDS / 12 + 1) ** rng.random() ** 0.5 - 1)


@cache
def orders() -> list[Order]:
    """The oldest first. A refunded order's seats went to the next buyers."""
    rng, made = random.Random(0), []
    ages = [logged_age(rng) for _ in range(LOGGED_ORDERS)]
    ages += (rng.uniform(LOGGED_SECONDS, 30 * 86400) for _ in range(ORDERS - LOGGED_ORDERS))
    sold = dict.fromkeys(EVENTS, 0)
    for number, age in enumerate(sorted(ages, reverse=True), 48_201):
        event = rng.choice([it for it in EVENTS if it.on_sale or age > LOGGED_SECONDS])
        count, refunded = rng.randint(1, 3), age > LOGGED_SECONDS and rng.random() < 0.08
        seats = tuple(f"A-{sold[event] + n + 1}" for n in range(count))
        sold[event] += 0 if refunded else count
        codes = tuple(f"{rng.getrandbits(64):016X}" for _ in seats)
        made.append(Order(number, event, seats, new_email(rng), refunded, age, codes))
    return made
