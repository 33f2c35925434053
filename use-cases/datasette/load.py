"""A partner looks up a tree, staff sum up a district, and somebody with no right is turned away."""

import asyncio
import csv
import os

from aiohttp import ClientSession

from office.register import DISTRICTS, TREES, key_for

# Each way to read the site.
PAGES = [
    *("/", "/trees", "/trees/trees", "/trees/trees/1", "/trees/district?name=Mill"),
    *("/.json", "/trees.json", "/trees/trees.json?_facet=species", "/trees/trees.csv"),
    *("/trees.json?sql=select+*+from+trees", "/trees.csv?sql=select+*+from+trees"),
    *("/trees/district.json?name=Mill", "/-/metadata.json", "/-/settings.json", "/-/plugins.json"),
]
planted = []


async def setup(http):
    """The office plants a tree after each start, which the next start must load."""
    async with (
        ClientSession(os.environ["OFFICE_URL"]) as office,
        office.get(f"/plant/{key_for('staff', 0)}") as reply,
    ):
        planted.append(await reply.json(content_type=None))


async def journey(http, rng):
    serial, tree, district = rng.randrange(10**6), rng.choice(TREES), rng.choice(DISTRICTS)
    heights = [height for *_, place, height in TREES if place == district]
    refused = key_for(rng.choice(["expired", "forged"]), serial)
    await asyncio.gather(
        expect(http, f"/trees/trees/{tree[0]}.json", key_for("partner", serial), [tree]),
        expect(
            http,
            f"/trees/district.json?name={district}",
            key_for("staff", serial),
            [[len(heights), max(heights)]],
        ),
        expect(http, f"/trees/trees/{tree[0]}.json", refused, None),
    )


async def audit(http):
    """Staff and partners may read all of it, and nobody else any."""
    for role in (None, "expired", "forged", "staff", "partner"):
        statuses = await asyncio.gather(*(status(http, path, role) for path in PAGES))
        for path, got in zip(PAGES, statuses, strict=True):
            due = 200 if role in ("staff", "partner") else 403
            assert got == due, f"{path} gives {got} for the key of: {role or 'nobody'}"
    assert await status(http, "/trees.db", None) != 200, "anybody can download the database"
    let_in = await status(http, "/trees/trees/1.json", "unreadable") == 200
    assert not let_in, "a key that the office could not check is let in"
    await every_tree_is_there(http)


async def every_tree_is_there(http):
    headers = {"x-api-key": key_for("partner", 1)}
    async with http.get("/trees/trees.csv?_stream=on", headers=headers) as reply:
        assert reply.status == 200, f"the whole register as CSV gives {reply.status}"
        _, *rows = csv.reader((await reply.text()).splitlines())
    shown = {tuple(row) for row in rows}
    assert len(shown) == len(rows), "a tree is listed twice"
    # The office forgets its saplings when a scenario restarts it, so only the last start's counts.
    for tree in (*TREES, *planted[-2:-1]):
        assert tuple(map(str, tree)) in shown, f"tree {tree[0]} is gone, or changed"
    query = "/trees.json?sql=select+count(*)+from+trees+where+typeof(height_m)+!%3D+'real'"
    await expect(http, query, headers["x-api-key"], [[0]])


async def status(http, path, role):
    async with http.get(path, headers={"x-api-key": key_for(role, 1)} if role else {}) as reply:
        return reply.status


async def expect(http, path, key, rows):
    async with http.get(path, headers={"x-api-key": key}) as reply:
        assert reply.status == (200 if rows else 403), f"status {reply.status}"
        assert not rows or (await reply.json())["rows"] == rows, "wrong rows"
