import asyncio
import os

from aiohttp import ClientSession


async def audit(http: ClientSession) -> None:
    reader, writer = await asyncio.open_connection("127.0.0.1", os.environ["REDIS_PORT"])
    writer.write(b"XLEN jobs\r\nXPENDING jobs warehouse\r\n")
    length, group = await reader.readline(), await reader.readline()
    writer.close()
    assert int(length[1:]) >= 190_000, "jobs that the warehouse has not read are gone"
    assert not group.startswith(b"-"), "the warehouse's consumer group is gone"
