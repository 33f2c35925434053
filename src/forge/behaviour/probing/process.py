"""The process that visits a revision.

It takes the name of a part of the visit and its arguments, and answers with the exchanges since.
"""

import asyncio
import os
import sys
from contextlib import suppress
from multiprocessing.connection import Connection

from forge.behaviour.probing import queries, reads, repeats, rushes, tour, writes
from forge.behaviour.probing.visitor import Visitor

PARTS = Visitor, reads, writes, tour, repeats, queries, rushes


async def main(line: Connection) -> None:
    with suppress(EOFError):
        visitor = Visitor(line.recv())
        while True:
            name, arguments = await asyncio.to_thread(line.recv)
            part = next(getattr(it, name) for it in PARTS if hasattr(it, name))
            result = await part(visitor, *arguments)
            line.send((result, visitor.collect()))
    os._exit(0)


if __name__ == "__main__":
    asyncio.run(main(Connection(int(sys.argv[1]))))
