"""The process of a stack's router. It is apart, so that users never wait for the supervisor."""

import asyncio
import json
import resource
import socket
import sys
import time
from contextlib import suppress
from typing import Any

import uvloop

from forge.stack.links.connection import Connection
from forge.stack.links.crossing import Crossing
from forge.stack.links.link import Link, Spoiling
from forge.stack.links.messages import LOOPBACK, MOST_SOCKETS
from forge.stack.links.router import Router


class StackRouter(Router):
    """Each `do_` method answers a call of that name."""

    def __init__(self, services: dict[str, int]) -> None:
        super().__init__()
        self._names = {port: name for name, port in services.items()}
        self._links: dict[tuple[str, str], Link] = {}
        self._recorded: list[str] = []

    def connection(self, caller: str | None, port: int) -> Connection:
        callee = self._names.get(port)
        if caller and callee and caller != callee:
            link = self._link(caller, callee)
        elif port in self.behind:
            link = Link()
        else:
            return Connection()
        return Crossing(link, lambda: len(self.behind.get(port, ())) > 1)

    async def answer(self, connection: socket.socket) -> None:
        loop, readable = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(connection, readable.set)
        await readable.wait()
        loop.remove_reader(connection)
        given = [socket.socket(fileno=it) for it in socket.recv_fds(connection, 1, MOST_SOCKETS)[1]]
        reader, writer = await asyncio.open_unix_connection(sock=connection, limit=1 << 24)

        async def done(result: object = None) -> None:
            writer.write(json.dumps(result).encode() + b"\n")
            await reader.read()

        with suppress(OSError, json.JSONDecodeError):
            name, arguments = json.loads(await reader.readline())
            if name == "serve":
                caller, ports, exits = arguments
                entrances, line = zip(given, ports, strict=False), given[-1] if exits else None
                await self.serve(caller, entrances, line, exits, done())
            else:
                await done(await getattr(self, f"do_{name}")(*arguments))
        writer.close()

    async def do_open(self, entrances: list[tuple[int, str | None, int]]) -> None:
        for port, caller, target in entrances:
            await self.listen(socket.create_server((LOOPBACK, port)), caller, target)

    async def do_balance(self, port: int, behind: list[int]) -> None:
        new, self.behind[port] = port not in self.behind, behind
        if new:
            await self.do_open([(port, None, port)])

    async def do_spoil(self, spoilings: list[tuple[str, str, dict[str, Any]]], seed: int) -> None:
        for ends in {*self._links, *((caller, callee) for caller, callee, _ in spoilings)}:
            own = [Spoiling(**it) for caller, callee, it in spoilings if (caller, callee) == ends]
            self._link(*ends).spoil(own, f"{seed} {ends}")

    async def do_begin(self, recorded: list[str]) -> None:
        self._recorded = recorded
        for (_, callee), link in self._links.items():
            link.begin(callee in recorded)

    async def do_counts(self) -> list[dict[str, Any]]:
        return [
            {"caller": caller, "callee": callee, **link.summary()}
            for (caller, callee), link in sorted(self._links.items())
            if link.connections or link.bytes_sent
        ]

    async def do_calls(self) -> list[tuple[str, str, dict[str, Any]]]:
        return [(*ends, vars(it)) for ends, link in self._links.items() for it in link.calls]

    async def do_unlogged(self) -> list[tuple[Any, ...]]:
        found, epoch = list[tuple[Any, ...]](), time.time() - time.monotonic()
        for ends, link in self._links.items():
            found += (
                (epoch + it.began, it.id, *ends, f"{it.method} {it.target}", it.status, it.seconds)
                for it in link.unlogged
            )
            link.unlogged.clear()
        return sorted(found)

    def _link(self, caller: str, callee: str) -> Link:
        if (caller, callee) not in self._links:
            self._links[caller, callee] = Link()
            self._links[caller, callee].begin(callee in self._recorded)
        return self._links[caller, callee]


async def main(listener: socket.socket, services: dict[str, int]) -> None:
    router, loop = StackRouter(services), asyncio.get_running_loop()
    listener.setblocking(False)
    while True:
        try:
            router.spawn(router.answer((await loop.sock_accept(listener))[0]))
        except OSError:
            await asyncio.sleep(0.05)


if __name__ == "__main__":
    with suppress(ValueError, OSError):
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    uvloop.run(main(socket.socket(fileno=int(sys.argv[1])), json.loads(sys.argv[2])))
