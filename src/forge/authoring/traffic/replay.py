"""Runs in the load generator, after the journey's own `setup`: each request, several times."""

import asyncio
import pickle
import random
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import aiohttp

from forge.behaviour.exchange import Answer, Request
from forge.behaviour.recorded import AT_ONCE, ask

# Within the generator's limit for an audit.
SECONDS, REQUEST_SECONDS = 80, 10


class Plan(NamedTuple):
    requests: Sequence[Request]
    rounds: int
    seed: int


class Reply(NamedTuple):
    answer: Answer
    seconds: float


async def replay(http: aiohttp.ClientSession, folder: str) -> None:
    """The first round only reads, so that the data is seen as it was before any write."""
    requests, rounds, seed = pickle.loads(Path(folder, "plan").read_bytes())
    replies, rng = [list[Reply]() for _ in requests], random.Random(seed)
    turns, deadline = asyncio.Semaphore(AT_ONCE), time.monotonic() + SECONDS
    # Each is kept once.
    bodies: dict[bytes, bytes] = {}

    async def send(number: int) -> None:
        async with turns:
            if (began := time.monotonic()) < deadline:
                answer = Answer(0)
                with suppress(aiohttp.ClientError, OSError):
                    answer = await asyncio.wait_for(ask(http, requests[number]), REQUEST_SECONDS)
                answer = answer._replace(body=bodies.setdefault(answer.body, answer.body))
                replies[number].append(Reply(answer, time.monotonic() - began))

    reads = [number for number, it in enumerate(requests) if not it.writes]
    for numbers in (reads, *[range(len(requests))] * rounds, reads):
        await asyncio.gather(*map(send, rng.sample(numbers, len(numbers))))
    Path(folder, "replies").write_bytes(pickle.dumps(replies))
