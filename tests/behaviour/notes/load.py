"""It checks statuses and nothing else, and has no audit."""

tokens = {}


async def setup(http):
    for user in ("ada", "bo"):
        async with http.post("/login", json={"user": user}) as reply:
            tokens[user] = (await reply.json())["token"]


async def journey(http, rng):
    login = {"X-Token": tokens[rng.choice(("ada", "bo"))]}
    async with http.post("/notes", json={"text": f"Note {rng.random()}"}, headers=login) as reply:
        assert reply.status == 201
        made = await reply.json()
    async with http.get(f"/notes/{made['id']}", headers=login) as reply:
        assert reply.status == 200
