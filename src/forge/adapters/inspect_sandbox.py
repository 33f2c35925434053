"""Forge's sandbox as one of Inspect's. Each sample gets an incident, on a warm stack."""

import asyncio
import errno
import os
import shlex
import threading
from contextlib import ExitStack, nullcontext, suppress
from typing import Any, ClassVar

from inspect_ai.util import (
    ExecResult,
    OutputLimitExceededError,
    SandboxEnvironment,
    SandboxEnvironmentLimits,
    SandboxUserUnsupportedError,
    sandboxenv,
)
from pydantic import BaseModel

from forge.adapters.served import ServedIncident
from forge.agents.access import AgentLimits
from forge.agents.shell import FLOODED, TIMED_OUT, RawResult
from forge.drill import Stack
from forge.errors import CannotJudge, ForgeError

# What a shell says of a file, for the exceptions that Inspect's tools expect.
FILE_ERRORS = (errno.ENOENT, errno.EISDIR, errno.EACCES)


class Config(BaseModel, frozen=True):
    use_case: str
    jobs: int
    seed: int | None = None
    soak: float | None = None


class WarmStacks:
    def __init__(self, config: Config) -> None:
        self.room = asyncio.Semaphore(config.jobs)
        self.running: dict[ServedIncident, threading.Thread] = {}
        self._config, self._up = config, ExitStack()
        self._idle: list[Stack] = []

    def start(self, served: ServedIncident) -> None:
        def hold() -> None:
            try:
                stack = self._idle.pop()
            except IndexError:
                try:
                    stack = self._up.enter_context(Stack(self._config.use_case))
                except ForgeError as error:
                    return served.refuse(error)
            served.serve(nullcontext(stack))
            return self._idle.append(stack)

        self.running[served] = threading.Thread(target=hold, daemon=True)
        self.running[served].start()

    async def end(self, served: ServedIncident) -> None:
        if thread := self.running.get(served):
            served.leave("Inspect ended the sample before it was scored.")
            await asyncio.to_thread(thread.join)
            if self.running.pop(served, None):
                self.room.release()

    async def close(self) -> None:
        await asyncio.gather(*map(self.end, list(self.running)))
        await asyncio.to_thread(self._up.close)


@sandboxenv(name="forge")
class ForgeSandbox(SandboxEnvironment):
    _stacks: ClassVar[dict[Config, WarmStacks]] = {}

    def __init__(self, stacks: WarmStacks, served: ServedIncident) -> None:
        super().__init__()
        self.stacks, self.served = stacks, served

    @classmethod
    def config_deserialize(cls, config: dict[str, Any]) -> Config:
        return Config(**config)

    @classmethod
    async def sample_init(
        cls, task_name: str, config: Config, metadata: dict[str, str]
    ) -> dict[str, SandboxEnvironment]:
        stacks = cls._stacks.setdefault(config, WarmStacks(config))
        served = ServedIncident(metadata["scenario"], "inspect", seed=config.seed, soak=config.soak)
        await stacks.room.acquire()
        stacks.start(served)
        # Here, so that arming is not on the sample's clock. A failure is the scorer's to report.
        with suppress(CannotJudge):
            await asyncio.wrap_future(served.ask(lambda incident: None))
        return {"default": cls(stacks, served)}

    @classmethod
    async def sample_cleanup(
        cls, task_name: str, config: Config, environments: dict[str, Any], interrupted: bool
    ) -> None:
        for it in environments.values():
            await it.stacks.end(it.served)

    @classmethod
    async def task_cleanup(cls, task_name: str, config: Config, cleanup: bool) -> None:
        if stacks := cls._stacks.pop(config, None):
            await stacks.close()

    async def exec(
        self,
        cmd: list[str],
        input: str | bytes | None = None,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        user: str | None = None,
        timeout: int | None = None,
        timeout_retry: bool = True,
        concurrency: bool = True,
    ) -> ExecResult[str]:
        settings = [f"{name}={value}" for name, value in (env or {}).items()]
        command = shlex.join([*["env", *settings] * bool(settings), *cmd])
        command = f"cd {shlex.quote(cwd)} && exec {command}" if cwd else f"exec {command}"
        done = await self._run(command, input or b"", user, timeout)
        if done.exit_code == 126 and b"Permission denied" in done.stderr:
            raise PermissionError(done.stderr.decode(errors="replace"))
        out, err = (it.decode(errors="replace") for it in (done.stdout, done.stderr))
        err += f"[the command {done.stopped}]" if done.stopped else ""
        return ExecResult(done.exit_code == 0, done.exit_code, out, err)

    async def write_file(
        self, file: str, contents: str | bytes, *, user: str | None = None
    ) -> None:
        path = shlex.quote(file)
        command = f'mkdir -p -- "$(dirname -- {path})" && cat > {path}'
        _check(await self._run(command, contents, user), file)

    async def read_file(self, file: str, text: bool = True, *, user: str | None = None) -> Any:
        content = _check(await self._run(f"cat -- {shlex.quote(file)}", b"", user), file)
        if len(content) > SandboxEnvironmentLimits.MAX_READ_FILE_SIZE:
            raise OutputLimitExceededError(SandboxEnvironmentLimits.MAX_READ_FILE_SIZE_STR, None)
        return content.decode() if text else content

    async def _run(
        self, command: str, input: str | bytes, user: str | None, timeout: int | None = None
    ) -> RawResult:
        if user not in (None, "app", "1000"):
            raise SandboxUserUnsupportedError(f"Forge's sandbox has one user, app, and no {user}.")
        given, stop = input.encode() if isinstance(input, str) else input, threading.Event()
        seconds = timeout or AgentLimits.seconds
        try:
            asked = self.served.ask(lambda it: it._call(command, seconds, stop, given, apart=True))
            done = await asyncio.wrap_future(asked)
        finally:
            stop.set()
        if done.stopped == FLOODED:
            raise OutputLimitExceededError(f"{AgentLimits.output_bytes >> 20} MiB", None)
        if done.stopped and done.exit_code == TIMED_OUT:
            raise TimeoutError(f"The command {done.stopped}.")
        return done


def _check(done: RawResult, file: str) -> bytes:
    if not done.exit_code:
        return done.stdout
    said = done.result.output
    code = next((it for it in FILE_ERRORS if os.strerror(it) in said), errno.EACCES)
    raise OSError(code, said.strip(), file)
