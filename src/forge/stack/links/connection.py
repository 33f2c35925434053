"""One TCP connection, carried between a caller and a callee. All that Forge relays crosses here."""

import asyncio
import socket
import struct
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import cast

# Pieces that wait for one end, before the other end is made to wait.
MOST_WAITING = 16
Dial = Callable[[], Awaitable[socket.socket]]


class End(asyncio.Protocol):
    """An empty piece, read or written, is the end of that direction."""

    other: "End"

    def __init__(self, heard: Callable[[bytes], None], lost: Callable[[], None]) -> None:
        self._heard, self._lost = heard, lost
        self._transport: asyncio.Transport | None = None
        self._waiting: list[bytes] = []
        # The first lasts until it is connected.
        self._holds = 1
        self._finished = self._paused = self.closed = False

    def write(self, piece: bytes) -> None:
        if self._holds:
            self._waiting.append(piece)
            if len(self._waiting) == MOST_WAITING:
                self.pause_writing()
        elif self._transport and not self._transport.is_closing():
            if piece:
                return self._transport.write(piece)
            self._finished = True
            if self.other._finished:
                return self._transport.close()
            with suppress(OSError):
                self._transport.write_eof()
        return None

    def hold(self) -> None:
        """What is written waits, until each hold has been released."""
        self._holds += 1

    def release(self) -> None:
        self._holds -= 1
        if not self._holds:
            waiting, self._waiting = self._waiting, []
            self.resume_writing()
            for piece in waiting:
                self.write(piece)

    def close(self, reset: bool = False) -> None:
        self.closed = True
        if self._transport and not self._transport.is_closing():
            if not reset:
                return self._transport.close()
            with suppress(OSError):
                linger = socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
                self._transport.get_extra_info("socket").setsockopt(*linger)
            self._transport.abort()
        return None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        with suppress(OSError):
            transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if self.closed:
            transport.close()
        self.release()

    def data_received(self, data: bytes) -> None:
        self._heard(data)

    def eof_received(self) -> bool:
        self._heard(b"")
        return True

    def connection_lost(self, exc: Exception | None) -> None:
        if exc and not self.closed:
            self._heard(b"")
        self.closed = True
        self._lost()

    def pause_writing(self) -> None:
        if (source := self.other._transport) and not (self._paused or source.is_closing()):
            self._paused = True
            source.pause_reading()

    def resume_writing(self) -> None:
        if (source := self.other._transport) and self._paused and not source.is_closing():
            self._paused = False
            source.resume_reading()


class Connection:
    """This one passes everything on. Another can look at what crosses, change it or hold it."""

    def __init__(self) -> None:
        self.caller = End(self.asked, self._caller_lost)
        self.callee = End(self.answered, self._callee_lost)
        self.caller.other, self.callee.other = self.callee, self.caller
        self.ended: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def asked(self, piece: bytes) -> None:
        self.callee.write(piece)

    def answered(self, piece: bytes) -> None:
        self.caller.write(piece)

    async def reach(self, dial: Dial) -> None:
        """Where nothing answers, the caller gets a reset."""
        try:
            connected = await dial()
            await asyncio.get_running_loop().create_connection(lambda: self.callee, sock=connected)
        except OSError:
            self.caller.close(reset=True)

    async def carry(self, caller: socket.socket, callee: socket.socket, first: bytes = b"") -> None:
        """Two sockets that are connected already, to the end. `first` was read from the caller."""
        if first:
            self.asked(first)
        loop = asyncio.get_running_loop()
        await loop.create_connection(lambda: self.caller, sock=caller)
        await loop.create_connection(lambda: self.callee, sock=callee)
        await self.ended

    def _callee_lost(self) -> None:
        self.caller.close()

    def _caller_lost(self) -> None:
        self.callee.close()
        self.ended.set_result(None)
