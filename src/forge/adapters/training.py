"""Incidents as episodes to train on: a pool of warm stacks, with an async reset and step."""

import asyncio
import queue
import re
import threading
from concurrent.futures import Future
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from typing import Any, Self

from forge.adapters.served import ServedIncident
from forge.agents.shell import SECONDS, for_a_model
from forge.drill import Incident, Record, Stack
from forge.drill.api import AnyPath
from forge.drill.stacks.pool import MOST_JOBS
from forge.errors import BadInput, CannotJudge


@dataclass(frozen=True)
class Step:
    observation: str
    # Once the episode is over.
    record: Record | None = None
    # Whether a limit ended it.
    truncated: bool = False

    @property
    def done(self) -> bool:
        return self.record is not None

    @property
    def reward(self) -> float | None:
        """The run's score at its end, and 0 before. None where Forge could not judge."""
        return self.record.score if self.record else 0.0


class Episode:
    """One attempt at an incident. `Pool.reset` makes it."""

    def __init__(self, served: ServedIncident, brief: str, steps: int, seconds: float) -> None:
        self.brief, self._served, self._steps_left = brief, served, steps
        self._stop, self._truncated = threading.Event(), False
        (timer := threading.Timer(seconds, self._cut_short)).daemon = True
        timer.start()
        served.ended.add_done_callback(lambda _: timer.cancel())

    async def step(self, command: str, timeout: float = SECONDS) -> Step:
        """Run bash in the workspace. A command that runs `submit` waits for the verdict."""
        seen = ""
        with suppress(CannotJudge):
            asked = self._served.ask(lambda it: it.shell(command, timeout, stop=self._stop))
            seen = for_a_model(result := await asyncio.wrap_future(asked))
            self._steps_left -= 1
            if result.submitted:
                self._served.leave()
                return Step(seen, await self._ended())
            if self._steps_left > 0 and not self._stop.is_set():
                return Step(seen)
            self._cut_short()
        return Step(seen, await self._ended(), self._truncated)

    def abandon(self) -> None:
        """Give its stack back. The run is `failed`, unless it had ended."""
        self._stop.set()
        self._served.leave()

    def _cut_short(self) -> None:
        self._truncated = True
        self.abandon()

    async def _ended(self) -> Record:
        return await asyncio.shield(asyncio.wrap_future(self._served.ended))


class Pool:
    """`size` stacks of a use case. Further options are those of `Stack`."""

    def __init__(
        self,
        use_case: AnyPath,
        size: int = 1,
        *,
        max_steps: int = 100,
        max_seconds: float = 1800,
        **options: Any,
    ) -> None:
        if not 1 <= size <= MOST_JOBS:
            raise BadInput(f"size must be from 1 to {MOST_JOBS}.")
        if not (max_steps >= 1 and 0 < max_seconds < threading.TIMEOUT_MAX):
            raise BadInput("max_steps and max_seconds must be finite, and more than 0.")
        self.size, self._limits = size, (max_steps, max_seconds)
        self._stacks = [Stack(use_case, **options) for _ in range(size)]
        self._waiting: queue.Queue[ServedIncident | None] = queue.Queue()
        self._threads: list[threading.Thread] = []
        self._open: dict[ServedIncident, Episode | None] = {}
        self._briefs: dict[tuple[str | None, int], str] = {}

    @property
    def scenarios(self) -> list[str]:
        return self._stacks[0].scenarios

    async def __aenter__(self) -> Self:
        ready = {stack: Future[None]() for stack in self._stacks}
        self._threads = [threading.Thread(target=self._work, args=it) for it in ready.items()]
        try:
            for thread in self._threads:
                thread.start()
            await asyncio.gather(*(asyncio.to_thread(it.result) for it in ready.values()))
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        threads, self._threads = self._threads, []
        for served, episode in self._open.copy().items():
            served.leave("The pool was closed.")
            if episode:
                episode.abandon()
        for _thread in threads:
            self._waiting.put(None)
        for thread in threads:
            await asyncio.to_thread(thread.join)

    async def reset(
        self, scenario: str | None = None, *, seed: int | None = None, agent: str = "policy"
    ) -> Episode:
        """Waits for a free stack. Episodes of one scenario and seed get the same brief."""
        if not self._threads:
            raise BadInput("This Pool is not up. Use it as `async with Pool(...) as pool:`.")
        self._open[served := ServedIncident(scenario, agent, seed=seed)] = None
        served.ended.add_done_callback(lambda _: self._open.pop(served, None))
        self._waiting.put(served)
        try:
            brief = await asyncio.wrap_future(served.ask(_for_any_stack))
        except asyncio.CancelledError:
            served.leave("Nobody waited for the incident.")
            raise
        if seed is not None:
            brief = self._briefs.setdefault((scenario, seed), brief)
        self._open[served] = episode = Episode(served, brief, *self._limits)
        return episode

    def _work(self, stack: Stack, ready: Future[None]) -> None:
        try:
            with stack:
                ready.set_result(None)
                while served := self._waiting.get():
                    if self._threads:
                        served.serve(nullcontext(stack))
                    else:
                        served.refuse(CannotJudge("The pool was closed."))
        except BaseException as error:
            if ready.done():
                raise
            ready.set_exception(error)


def _for_any_stack(incident: Incident) -> str:
    """Its brief, with variables for the addresses, and without the time of the page."""
    named = {it: f"${name}" for name, it in incident.addresses.items()}
    brief = re.sub(r"(?m)^- firing since: .*\n", "", incident.brief)
    brief = re.sub(r" \((\$\w+_URL)\): \S+", r": \1", brief)
    return re.sub(r"127\.0\.0\.1:\d+", lambda it: named.get(it[0], "127.0.0.1"), brief)
