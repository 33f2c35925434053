"""`forge mcp`: one incident as tools, on standard input and output."""

import asyncio
import json
import shlex
import signal
import threading
from collections.abc import Awaitable, Callable
from functools import wraps
from typing import Any

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

from forge import __version__
from forge.adapters.served import ServedIncident, outcome
from forge.agents.shell import SECONDS, for_a_model
from forge.drill import Record, Stack
from forge.errors import ForgeError

INSTRUCTIONS = """\
You are on call for one incident. Call `brief` first, work through these tools alone, and end with \
`submit`. There is one attempt."""
QUERY = """\
import os, sys, time, urllib.error, urllib.parse, urllib.request
asked, seconds, now = {"query": sys.argv[1]}, float(sys.argv[2]), time.time()
if seconds:
    asked |= {"start": now - seconds, "end": now, "step": seconds / 30}
url = os.environ["PROM_URL"] + "/api/v1/query" + "_range" * bool(seconds)
try:
    print(urllib.request.urlopen(url + "?" + urllib.parse.urlencode(asked)).read().decode())
except urllib.error.HTTPError as error:
    sys.exit(error.read().decode())
"""


class Tools:
    """Their docstrings are what the model reads."""

    def __init__(self, served: ServedIncident) -> None:
        self._served = served

    async def brief(self) -> str:
        """The page: what is firing, where things are, and how to ship a fix. Call this first."""
        return await asyncio.wrap_future(self._served.ask(lambda incident: incident.brief))

    async def shell(self, command: str, timeout: float = SECONDS) -> str:
        """Run bash in the service's repository. Files persist between calls; processes do not."""
        return await self._run("shell", {"command": command}, command, timeout)

    async def promql(self, query: str, seconds: float = 0) -> str:
        """Ask Prometheus for a query's value now, or with `seconds`, over the last so many."""
        return await self._run(
            "promql",
            {"query": query, "seconds": seconds},
            shlex.join(["python", "-c", QUERY, query, str(seconds)]),
        )

    async def logs(self, service: str = "", lines: int = 50, containing: str = "") -> str:
        """The last lines of a service's logs, or of all. `containing` filters them by a text."""
        name, text = shlex.quote(service), shlex.quote(containing)
        return await self._run(
            "logs",
            {"service": service, "lines": lines, "containing": containing},
            f'cd "$LOGS_DIR"; for log in ./{name}*.log; do\n'
            '  [ -e "$log" ] || { echo "No such log. There are:" *.log; exit 1; }\n'
            f'  echo "== ${{log#./}}"; grep -aF -e {text} "$log" | tail -n {max(lines, 0)}\ndone',
        )

    async def submit(
        self,
        note: str = "",
        rca: str = "",
        cause: str | None = None,
        where: list[str] | None = None,
        escalate: bool = False,
        false_alarm: bool = False,
    ) -> dict[str, Any]:
        """Hand in your work, and wait for the verdict. A second call gives it again.

        `rca` is the root-cause analysis, `cause` the service at fault, and `where` the file,
        setting, table or link of each cause. With `escalate`, the incident goes to that
        service's team. `false_alarm` says that users are well, and that nothing should change.
        """
        named: dict[str, Any] = {"cause": cause, "where": where or (), "escalate": escalate}
        named["false_alarm"] = false_alarm
        return outcome(await asyncio.to_thread(self._served.submit, note, rca, **named))

    async def _run(
        self, tool: str, given: dict[str, Any], command: str, timeout: float = SECONDS
    ) -> str:
        stop = threading.Event()
        try:
            asked = self._served.ask(
                lambda it: it._call(command, timeout, stop, tool=(tool, given))
            )
            done = (await asyncio.wrap_future(asked)).result
        finally:
            stop.set()
        graded = f"\n{json.dumps(await self.submit())}" if done.submitted else ""
        return for_a_model(done) + graded


def serve(stack: Stack, served: ServedIncident) -> Record:
    """Until the client goes away. The calling thread holds the stack, so a signal ends the run."""
    server = MCPServer("forge", instructions=INSTRUCTIONS, version=__version__, log_level="WARNING")
    tools = Tools(served)
    for tool in (tools.brief, tools.shell, tools.promql, tools.logs, tools.submit):
        server.add_tool(_explained(tool))

    async def listen() -> None:
        try:
            await server.run_stdio_async()
        finally:
            served.leave()
            # A client allows seconds before it kills, and starting or arming takes longer.
            if not (served.armed or served.ended.done()):
                signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)

    listener = threading.Thread(target=lambda: asyncio.run(listen()), daemon=True)
    listener.start()
    served.serve(stack)
    listener.join()
    return served.ended.result()


def _explained(tool: Callable[..., Awaitable[Any]]) -> Callable[..., Awaitable[Any]]:
    """The SDK hides the message of any other error from the model."""

    @wraps(tool)
    async def call(**arguments: Any) -> Any:
        try:
            return await tool(**arguments)
        except ForgeError as error:
            raise ToolError(str(error)) from None

    return call
