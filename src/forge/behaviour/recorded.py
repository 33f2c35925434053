"""The journey of a traffic.json. The file holds no answers: each run learns them anew."""

import asyncio
import random
import re
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import aiohttp

from forge.behaviour.answers import content_mismatches
from forge.behaviour.difference import Mismatch
from forge.behaviour.exchange import READS, Answer
from forge.behaviour.replaying.entries import Entry, entries_in, passwords_for
from forge.behaviour.replaying.users import LogIn, Unsent, Users

AT_ONCE = 4
# For all the answers that a run learns. The other requests are held to their statuses.
LEARNING_SECONDS, LEARNT_BYTES = 10, 1 << 25
TIME = re.compile(r"(?i)\d\s*(sec|min|hour|hr|day)\w*\b|\bago\b|just now")
DAYS = ("%Y-%m-%d", "%d %b %Y", "%b %d %Y", "%m/%d/%Y", "%d.%m.%Y")


def wrong(entry: Entry, right: Answer, given: Answer) -> Mismatch | None:
    varies = entry.varies or ()
    open_ended = tuple(it[:-1] for it in varies if it.endswith("*"))
    found = (it for it in departures(right, given) if not it.place.startswith(open_ended))
    return next((it for it in found if mark(it) not in varies), None)


def departures(right: Answer, given: Answer) -> Iterator[Mismatch]:
    """Without what is the same in two answers now, and another an hour or a day later."""
    for it in content_mismatches(right, given):
        if not (_tells_the_time(it.good) or re.search("(?i)uptime|^the header cookie", it.place)):
            yield it


def mark(mismatch: Mismatch) -> str:
    if mismatch.what != "length":
        return mismatch.place
    return f"{mismatch.place} {'grows' if len(mismatch.fix) > len(mismatch.good) else 'shrinks'}"


def journey_from(
    file: Path, log_in: LogIn | None = None
) -> Callable[[aiohttp.ClientSession, random.Random], Awaitable[None]]:
    entries = entries_in(file)
    weights, learnt = [it.weight * (not it.login) for it in entries], dict[str, Any]()
    users = Users(entries, passwords_for(file), log_in)

    async def set_up(http: aiohttp.ClientSession) -> None:
        for user, why in (await users.set_up(http)).items():
            raise AssertionError(f"{user} cannot log in: {why}")

    async def journey(http: aiohttp.ClientSession, rng: random.Random) -> None:
        (at,) = rng.choices(range(len(entries)), weights)
        entry, asked = entries[at], entries[at].request
        given = await users.send(http, entry)
        if given.status not in entry.statuses:
            statuses = " or ".join(map(str, entry.statuses))
            raise AssertionError(f"{asked} gave {given.status}, not {statuses}")
        status, headers, body = learnt.get(str(at), (0, {}, ""))
        right = Answer(status, headers, body.encode("latin-1"))
        if status == given.status and (mismatch := wrong(entry, right, given)):
            raise AssertionError(f"{asked}: {mismatch}")

    # For the load generator.
    vars(journey).update(
        learnt=learnt, learn=lambda http: _learn(http, entries, users), set_up=set_up
    )
    return journey


async def _learn(
    http: aiohttp.ClientSession, entries: Sequence[Entry], users: Users
) -> dict[str, Any]:
    """The answer to each read, by its place in the file, the commonest first."""
    reads = (at for at, it in enumerate(entries) if it.method in READS and it.varies is not None)
    due, left = iter(sorted(reads, key=lambda at: -entries[at].weight)), LEARNT_BYTES
    learnt: dict[str, Any] = {}

    async def take_turns() -> None:
        nonlocal left
        for at in due:
            with suppress(aiohttp.ClientError, Unsent):
                answer = await users.send(http, entries[at])
                if answer.whole and (left := left - len(answer.body)) > 0:
                    learnt[str(at)] = answer.status, answer.headers, answer.body.decode("latin-1")

    with suppress(TimeoutError):
        async with asyncio.timeout(LEARNING_SECONDS):
            await asyncio.gather(*(take_turns() for _ in range(AT_ONCE)))
    return learnt


def _tells_the_time(value: object) -> bool:
    if isinstance(value, int | float):
        return any(abs(value / unit - time.time()) < 2 * 86400 for unit in (1, 1e3, 1e6, 1e9))
    days = (f"{date.today() + timedelta(days=by):{it}}" for by in (-1, 0, 1) for it in DAYS)
    return isinstance(value, str) and (bool(TIME.search(value)) or any(it in value for it in days))
