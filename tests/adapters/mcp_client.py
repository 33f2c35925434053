"""Run with the MCP SDK: makes the calls on standard input, and prints the answers."""

import asyncio
import json
import os
import sys

from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client


async def main(calls):
    arguments = ["-m", "forge", "mcp", *sys.argv[1:]]
    server = StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
    async with stdio_client(server) as streams, ClientSession(*streams) as session:
        await session.initialize()
        print(json.dumps([it.name for it in (await session.list_tools()).tools]))
        for name, given in calls:
            if name == "abandon":
                running = asyncio.create_task(session.call_tool("shell", given))
                await asyncio.wait([running], timeout=2)
                continue
            result = await session.call_tool(name, given)
            print(json.dumps([bool(result.is_error), result.content[0].text]))


asyncio.run(main(json.load(sys.stdin)))
