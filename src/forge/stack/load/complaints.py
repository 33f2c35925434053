"""What a user whose journey went wrong could tell support: a request, and its answer."""

import time
from contextvars import ContextVar
from dataclasses import dataclass

import aiohttp

LONGEST_ANSWER = 4000


@dataclass
class Asked:
    request: aiohttp.ClientRequest
    began: float
    reply: aiohttp.ClientResponse | None = None
    ended: float | None = None

    @property
    def seconds(self) -> float:
        return (self.ended or time.monotonic()) - self.began

    @property
    def told(self) -> dict[str, object]:
        # Only what the journey has read: the rest is gone with its connection.
        body = getattr(self.reply, "_body", None) or b""
        return {
            "request": f"{self.request.method} {self.request.url.raw_path_qs}",
            "status": self.reply.status if self.reply else 0,
            "seconds": round(self.seconds, 2),
            "answer": body[:LONGEST_ANSWER].decode(errors="replace"),
        }


# Of the journey that is running.
ASKED: ContextVar[list[Asked] | None] = ContextVar("asked", default=None)


async def note(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    if (own := ASKED.get()) is None:
        return await send(request)
    own.append(asked := Asked(request, time.monotonic()))
    asked.reply = await send(request)
    asked.ended = time.monotonic()
    return asked.reply


def to_blame(asked: list[Asked], went_wrong: bool) -> Asked:
    """The one that failed. Else the last, where the journey gave up, or else the slowest."""
    failed = (it for it in asked if not it.reply or it.reply.status >= 500)
    usual = asked[-1] if went_wrong else max(asked, key=lambda it: it.seconds)
    return next(failed, usual)
