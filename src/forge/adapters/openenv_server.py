"""A pool's episodes, served as an OpenEnv environment."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from openenv.core.env_server import Action, Environment, Observation, State, create_fastapi_app

from forge.adapters.served import outcome
from forge.adapters.training import Episode, Pool
from forge.errors import BadInput


class Command(Action):
    command: str


class Output(Observation):
    text: str
    truncated: bool = False
    # Once it is over: the run's id, verdict and checks.
    outcome: dict[str, Any] | None = None


class Incidents(Environment):
    """One client's session."""

    SUPPORTS_CONCURRENT_SESSIONS = True

    def __init__(self, pool: Pool) -> None:
        super().__init__()
        self._pool, self._state = pool, State()
        self._episode: Episode | None = None

    @property
    def state(self) -> Any:
        return self._state

    async def reset_async(
        self, seed: int | None = None, episode_id: str | None = None, scenario: str | None = None
    ) -> Output:
        self.close()
        self._episode = await self._pool.reset(scenario, seed=seed)
        self._state = State(episode_id=episode_id)
        return Output(text=self._episode.brief)

    async def step_async(self, action: Command) -> Output:
        if not self._episode:
            raise BadInput("Call reset first, in the same WebSocket session.")
        step = await self._episode.step(action.command)
        self._state.step_count += 1
        ended = {"done": step.done, "reward": step.reward, "truncated": step.truncated}
        return Output(text=step.observation, outcome=step.record and outcome(step.record), **ended)

    def reset(self, **given: Any) -> Output:
        return asyncio.run(self.reset_async(**given))

    def step(self, action: Command) -> Output:
        return asyncio.run(self.step_async(action))

    def close(self) -> None:
        if self._episode:
            self._episode.abandon()


def app(pool: Pool) -> Any:
    """For uvicorn. The pool is up for as long as it is served."""
    made = create_fastapi_app(partial(Incidents, pool), Command, Output, pool.size)
    own = made.router.lifespan_context

    @asynccontextmanager
    async def lifespan(served: Any) -> AsyncIterator[None]:
        async with pool, own(served):
            yield

    made.router.lifespan_context = lifespan
    return made
