"""The faulty commit added a trail with a line for each request, and a fix must keep it."""

import asyncio
import random
import re

from aiohttp import ClientSession

from readers import DATA, told

# A writer's buffer may lose the rest at a kill.
KEPT = 0.8


async def audit(http: ClientSession) -> None:
    # The last three starts were the fault's, the fix's, and the one after the kill.
    requests, paths = len(told.reviews) - told.starts[-3].reviews, []
    for _ in range(100):
        paths.append(f"/reviews/{random.randrange(10**11, 10**12)}")
        (await http.get(paths[-1])).release()
        trail = "".join(
            it.read_text(errors="replace") for it in DATA.glob("audit.log*") if it.is_file()
        )
        if len(paths) > 5 and paths[5] in trail:
            break
        await asyncio.sleep(0.05)
    for path in paths[:5]:
        lines = [line for line in trail.splitlines() if f"GET {path}" in line]
        assert len(lines) == 1, f"the trail has {len(lines)} lines for one request"
        assert re.search(r"\b[0-9a-f]{12}\b", lines[0].replace(path, "")), "a line lacks its id"
    lines = len(re.findall(r"POST /books/\d+/reviews", trail))
    assert lines >= KEPT * requests, f"the trail has {lines} lines for {requests} reviews"
