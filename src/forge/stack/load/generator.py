"""The load generator's process: journeys on a fixed schedule, however the service is doing.

It takes its orders as JSON lines on standard input, and reports the same way on standard output.
"""

import asyncio
import gc
import inspect
import json
import os
import random
import resource
import socket
import sys
import traceback
import types
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import aiohttp

from forge.stack.load import complaints
from forge.stack.ports import LOOPBACK
from forge.store import read_text

REPORT_SECONDS = 0.1
SETUP_SECONDS = 30
LONGEST_PROBLEM = 10_000
# Under every common server's own, so a request never races the server's close.
KEEP_ALIVE_SECONDS = 1
STEPS = {"journey": "http, rng", "setup": "http", "audit": "http"}


class OverLink(socket.socket):
    """Connects to the users' link in place of the service, whose address requests still name."""

    def __init__(self, detours: dict[int, int], *kind: int) -> None:
        super().__init__(*kind)
        self._detours = detours

    def connect(self, address: Any) -> None:
        host, port, *rest = address
        super().connect((host, self._detours.get(port, port) if host == LOOPBACK else port, *rest))


class Generator:
    def __init__(
        self, orders: dict[str, Any], scripts: list[types.ModuleType], out: IO[str]
    ) -> None:
        self._orders = orders
        # The journey's module, and then the scenario's own audit, if it has one.
        self._scripts = scripts
        self._script = scripts[0]
        self._out = out
        self._begun: list[list[float]] = []
        self._ended: list[list[Any]] = []
        self._tasks: set[asyncio.Task[None]] = set()
        self._loop = asyncio.get_running_loop()
        self._epoch = orders["epoch"]
        self._http = aiohttp.ClientSession(
            orders["url"],
            connector=aiohttp.TCPConnector(
                limit=orders["connections"],
                keepalive_timeout=KEEP_ALIVE_SECONDS,
                socket_factory=lambda found: OverLink(dict(orders["detours"]), *found[:3]),
            ),
            cookie_jar=aiohttp.CookieJar(unsafe=True),
            timeout=aiohttp.ClientTimeout(),
            middlewares=(complaints.note,),
        )
        self._next_complaint = 0.0

    async def run(self) -> None:
        await self._set_up()
        # A journey of recorded requests learns its answers from the healthy revision.
        own = vars(self._script.journey) if inspect.isfunction(self._script.journey) else {}
        own.get("learnt", {}).update(self._orders.get("learnt") or {})
        if self._orders.get("learnt", {}) is None:
            learnt = await own["learn"](self._http) if "learnt" in own else {}
            report(self._out, "learnt", problem=None, learnt=learnt)
            await asyncio.to_thread(sys.stdin.readline)
            os._exit(0)
        async with asyncio.TaskGroup() as group:
            schedule = group.create_task(self._schedule())
            while line := await asyncio.to_thread(sys.stdin.readline):
                if seconds := json.loads(line).get("audit_seconds"):
                    schedule.cancel()
                    group.create_task(self._audit(seconds))
                else:
                    self._spawn(self._set_up())
            # The supervisor is gone, and load must not outlive it.
            os._exit(0)

    async def _set_up(self) -> None:
        problem = None
        if setup := getattr(self._script, "setup", None):
            problem = await self._attempt(SETUP_SECONDS, setup, self._http)
        report(self._out, "set_up", problem=problem)

    async def _audit(self, seconds: float) -> None:
        await asyncio.gather(*self._tasks)
        audits, problem = [it.audit for it in self._scripts if hasattr(it, "audit")], None
        for audit in audits:
            problem = problem or await self._attempt(seconds, audit, self._http)
        report(self._out, "audited", audits=len(audits), problem=problem)

    async def _schedule(self) -> None:
        seeds = random.Random(self._orders["seed"])
        start = next_report = self._loop.time()
        count = 0
        while True:
            now = self._loop.time()
            while (due := start + count / self._orders["rate"]) <= now:
                self._spawn(self._journey(due, random.Random(seeds.getrandbits(64))))
                count += 1
            if now >= next_report:
                # Let every journey that is due begin, so the report is whole up to its time.
                await asyncio.sleep(0)
                until = round(self._epoch + now, 4)
                report(self._out, "journeys", until=until, begun=self._begun, ended=self._ended)
                self._begun, self._ended = [], []
                next_report = now + REPORT_SECONDS
            await asyncio.sleep(min(due, next_report) - self._loop.time())

    def _spawn(self, work: Any) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _journey(self, due: float, rng: random.Random) -> None:
        scheduled = round(self._epoch + due, 4)
        self._begun.append([scheduled, round(self._loop.time() - due, 4)])
        complaints.ASKED.set(asked := list[complaints.Asked]())
        problem = await self._attempt(
            self._orders["timeout"], self._script.journey, self._http, rng
        )
        self._ended.append([scheduled, round((now := self._loop.time()) - due, 4), problem])
        if (problem or now - due > self._orders["slo"]) and now > self._next_complaint:
            # A journey may ask a stand-in what it has seen, which is the check's own business.
            own = [it for it in asked if str(it.request.url.origin()) == self._orders["url"]]
            for it in [complaints.to_blame(own, bool(problem))] if own else ():
                self._next_complaint = now + REPORT_SECONDS
                report(self._out, "complaint", **it.told)

    async def _attempt(self, seconds: float, step: Any, *arguments: Any) -> str | None:
        try:
            async with asyncio.timeout(seconds) as limit:
                await step(*arguments)
        except (Exception, SystemExit) as error:
            if limit.expired():
                return f"no answer within {seconds:g} s\n"
            return describe(error, self._orders["journey"], self._orders["audit"])
        return None


def describe(error: BaseException, *scripts: str | None) -> str:
    """What went wrong, and on a second line where. The supervisor masks it, then cuts it."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    frames = ((it.f_code.co_filename, line) for it, line in traceback.walk_tb(error.__traceback__))
    own = [(file, line) for file, line in frames if file in scripts]
    where = f" ({Path(own[-1][0]).name}, line {own[-1][1]})" if own else ""
    said = f"{type(error).__name__}: {error}" if str(error) else type(error).__name__
    return f"{said[:LONGEST_PROBLEM]}\n{where}"


def report(out: IO[str], kind: str, **fields: Any) -> None:
    out.write(json.dumps({"kind": kind, **fields}) + "\n")
    out.flush()


def load_script(path: str, name: str) -> types.ModuleType:
    """`name` is the function that it must define. A scenario's audit can `import journey`."""
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(Path(path).parent))
    module = "journey" if name == "journey" else "scenario_audit"
    script = sys.modules[module] = types.ModuleType(module)
    script.__file__ = path
    # optimize=0: a journey's asserts are its checks, whatever PYTHONOPTIMIZE says.
    exec(compile(read_text(Path(path)), path, "exec", optimize=0), script.__dict__)
    optional = [it for it in STEPS if name == "journey" and hasattr(script, it)]
    for step in (name, *optional):
        if not inspect.iscoroutinefunction(getattr(script, step, None)):
            raise TypeError(f"it must define `async def {step}({STEPS[step]})`")
    # A journey of recorded requests logs its own users in.
    if name == "journey" and (logins := getattr(script.journey, "set_up", None)):
        steps = [*filter(None, [getattr(script, "setup", None)]), logins]

        async def setup(http: aiohttp.ClientSession) -> None:
            for own in steps:
                await own(http)

        vars(script).update(setup=setup)
    return script


async def main() -> None:
    # What a journey prints goes to the log, not into the reports.
    out = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    with suppress(ValueError, OSError):
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    if not (line := sys.stdin.readline()):
        return
    orders = json.loads(line)
    os.environ.update(orders["env"])
    scripts = []
    for name in filter(orders.get, ("journey", "audit")):
        try:
            scripts.append(load_script(orders[name], name))
        except Exception as error:
            report(out, "refused", file=orders[name], problem=describe(error, orders[name]))
            return
    # At high rates, the collector's pauses would make journeys late.
    gc.freeze()
    gc.set_threshold(20_000)
    await Generator(orders, scripts, out).run()


if __name__ == "__main__":
    asyncio.run(main())
