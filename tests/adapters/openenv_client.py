"""Run with OpenEnv: serves a use case, sends it these commands, and prints each answer."""

import asyncio
import json
import socket
import sys
from dataclasses import asdict

import uvicorn
from openenv.core.generic_client import GenericEnvClient

from forge.adapters.openenv_server import app
from forge.adapters.training import Pool


async def main(use_case, *commands):
    listener = socket.create_server(("127.0.0.1", 0))
    server = uvicorn.Server(uvicorn.Config(app(Pool(use_case)), log_level="warning"))
    serving = asyncio.create_task(server.serve([listener]))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    try:
        async with GenericEnvClient(url, connect_timeout_s=120, message_timeout_s=200) as client:
            print(json.dumps(asdict(await client.reset(scenario="cache-off", seed=1))))
            for command in commands:
                print(json.dumps(asdict(await client.step({"command": command}))))
    finally:
        server.should_exit = True
        await serving


asyncio.run(main(*sys.argv[1:]))
