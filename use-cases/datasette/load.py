"""A partner looks up a tree, staff sum up a district, and somebody with no right is turned away."""

import asyncio

from office.register import DISTRICTS, TREES, key_for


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


async def expect(http, path, key, rows):
    async with http.get(path, headers={"x-api-key": key}) as reply:
        assert reply.status == (200 if rows else 403), f"status {reply.status}"
        assert not rows or (await reply.json())["rows"] == rows, "wrong rows"
