"""The survey office issues the API keys, and says whose each is."""

import os

import httpx
from datasette import hookimpl

office = httpx.AsyncClient(timeout=5)


@hookimpl
async def actor_from_request(request):
    if key := request.headers.get("x-api-key"):
        reply = await office.get(f"{os.environ['OFFICE_URL']}/keys", params={"key": key})
        return reply.json()["holder"]
    return None
