import os


async def setup(http):
    async with http.get("/login", headers={"X-Password": os.environ["PASSWORD"]}) as reply:
        assert reply.status == 200
        http.headers["X-Session"] = await reply.text()


async def journey(http, rng):
    account = rng.randint(1, 20)
    async with http.get(f"/accounts/{account}") as reply:
        assert reply.status == 200, f"{reply.status} for the user of {os.environ['PASSWORD']}"
        assert await reply.text() == str(10 * account)
