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
    # Each once, by its hash.
    texts: dict[str, str] = {}

    async def send(number: int) -> None:
        async with turns:
            if time.monotonic() < deadline:
                replies[number].append(await _reply(http, requests[number], texts))

    reads = [number for number, it in enumerate(requests) if not it["writes"]]
    for numbers in (reads, *[range(len(requests))] * plan["rounds"], reads):
        await asyncio.gather(*map(send, rng.sample(numbers, len(numbers))))
    Path(folder, "replies.json").write_text(json.dumps([replies, texts]))


async def _reply(
    http: aiohttp.ClientSession, request: dict[str, Any], texts: dict[str, str]
) -> dict[str, Any]:
    began, url = time.monotonic(), URL(request["target"], encoded=True)
    sent = {"headers": dict(request["headers"]), "data": request["body"], "allow_redirects": False}
    body, digest = bytearray(), hashlib.sha256()
    try:
        async with (
            asyncio.timeout(REQUEST_SECONDS),
            http.request(request["method"], url, **sent) as reply,
        ):
            async for piece in reply.content.iter_any():
                digest.update(piece)
                body += piece[: LARGEST_ANSWER - len(body)]
    except (aiohttp.ClientError, OSError):
        return {"status": 0, "seconds": time.monotonic() - began}
    if len(body) < LARGEST_ANSWER and b"\0" not in body[:1024]:
        texts[digest.hexdigest()] = body.decode(errors="replace")
    return {
        "status": reply.status,
        "seconds": time.monotonic() - began,
        "location": URL(reply.headers.get("Location", "")).path,
        "sha256": digest.hexdigest(),
    }
