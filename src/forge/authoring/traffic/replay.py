"""Runs in the load generator, after the journey's own `setup`: each request, several times."""

import asyncio
import hashlib
import json
import random
import time
from pathlib import Path
from typing import Any

import aiohttp
from yarl import URL

AT_ONCE = 4
# Within the generator's limit for an audit.
SECONDS, REQUEST_SECONDS = 80, 10
LARGEST_ANSWER = 2**20


async def replay(http: aiohttp.ClientSession, folder: str) -> None:
    """The first round only reads, so that the data is seen as it was before any write."""
    plan = json.loads(Path(folder, "plan.json").read_text())
    requests, rng = plan["requests"], random.Random(plan["seed"])
    replies: list[list[dict[str, Any]]] = [[] for _ in requests]
    turns, deadline = asyncio.Semaphore(AT_ONCE), time.monotonic() + SECONDS

    async def send(number: int) -> None:
        async with turns:
            if time.monotonic() < deadline:
                replies[number].append(await _reply(http, requests[number]))

    reads = [number for number, it in enumerate(requests) if not it["writes"]]
    for numbers in (reads, *[range(len(requests))] * plan["rounds"], reads):
        await asyncio.gather(*map(send, rng.sample(numbers, len(numbers))))
    Path(folder, "replies.json").write_text(json.dumps(replies))


async def _reply(http: aiohttp.ClientSession, request: dict[str, Any]) -> dict[str, Any]:
    began, url = time.monotonic(), URL(request["target"], encoded=True)
    sent = {"headers": dict(request["headers"]), "data": request["body"], "allow_redirects": False}
    try:
        async with (
            asyncio.timeout(REQUEST_SECONDS),
            http.request(request["method"], url, **sent) as reply,
        ):
            body = await reply.read()
    except (aiohttp.ClientError, OSError):
        return {"status": 0, "seconds": time.monotonic() - began}
    is_text = len(body) < LARGEST_ANSWER and b"\0" not in body[:1024]
    return {
        "status": reply.status,
        "seconds": time.monotonic() - began,
        "location": URL(reply.headers.get("Location", "")).path,
        "text": body.decode(errors="replace") if is_text else None,
        "sha256": hashlib.sha256(body).hexdigest(),
    }
