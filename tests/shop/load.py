import asyncio


async def setup(http):
    await asyncio.gather(*(check(http, n) for n in range(4)))


async def journey(http, rng):
    await check(http, rng.randrange(4))


async def check(http, n):
    async with http.get(f"/price/{n}") as reply:
        assert reply.status == 200 and (await reply.json())["item"] == n
