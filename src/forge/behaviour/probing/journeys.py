"""The user's journey, made to do the same for every revision: chance and its clock are set."""

import asyncio
import os
import random
import sys
import time
import types
from contextlib import suppress
from typing import Any

import aiohttp

from forge.behaviour.probing.orders import Orders
from forge.stack.load.generator import SETUP_SECONDS, load_script

# The clock stands still for so long in each journey. It then runs, so that a wait can end.
STILL_SECONDS = 1


class SeededJourneys:
    """It takes over its process's `random` and `os.urandom`."""

    def __init__(self, orders: Orders) -> None:
        self._rate, self._due, self._began = orders.rate, 1000.0, time.monotonic()
        os.environ.update(orders.env)
        _seed(0)
        clock = types.ModuleType("time")
        vars(clock).update(vars(time), monotonic=self._now)
        sys.modules["time"] = clock
        try:
            self._script = load_script(orders.journey, "journey")
        finally:
            sys.modules["time"] = time

    async def set_up(self, http: aiohttp.ClientSession, seed: int) -> None:
        if setup := getattr(self._script, "setup", None):
            await self._attempt(seed, SETUP_SECONDS, setup, http)

    async def make(self, http: aiohttp.ClientSession, seed: int, seconds: float) -> bool:
        """Whether it went well."""
        rng = random.Random(f"journey {seed}")
        return await self._attempt(seed, seconds, self._script.journey, http, rng)

    def _now(self) -> float:
        """When it would be due under the load, however quickly the journeys really follow."""
        return self._due + max(0, time.monotonic() - self._began - STILL_SECONDS)

    async def _attempt(self, seed: int, seconds: float, step: Any, *arguments: Any) -> bool:
        self._due, self._began = self._due + 1 / self._rate, time.monotonic()
        _seed(seed)
        with suppress(Exception, SystemExit):
            async with asyncio.timeout(seconds):
                await step(*arguments)
            return True
        return False


def _seed(seed: int) -> None:
    random.seed(seed)
    # For `uuid` and `secrets`.
    os.urandom = random._urandom = random.Random(f"bytes {seed}").randbytes  # type: ignore[attr-defined]
