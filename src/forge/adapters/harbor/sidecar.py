"""Forge's container in a Harbor task. The agent's own reaches it only through one socket."""

import json
import select
import shutil
import socketserver
import sys
import threading
from concurrent.futures import wait
from contextlib import suppress
from pathlib import Path

from forge import interrupts
from forge.adapters.harbor import oncall
from forge.adapters.served import ServedIncident, outcome
from forge.agents.shell import SECONDS
from forge.drill import Stack
from forge.errors import ForgeError
from forge.store import write_json

# Harbor takes it from here to the verifier's container.
RESULT = Path("/var/lib/forge/result")
MOST_BYTES = 16 << 20


def serve(use_case: str, scenario: str) -> None:
    served = ServedIncident(scenario, "harbor")

    class Handler(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            try:
                code, output = self.answer(json.loads(self.rfile.readline(MOST_BYTES)))
            except (ForgeError, ValueError, LookupError, TypeError) as error:
                code, output = 1, f"oncall: {error}\n"
            with suppress(OSError):
                self.wfile.write(json.dumps({"exit_code": code, "output": output}).encode())

        def answer(self, request: dict[str, str]) -> tuple[int, str]:
            if request["do"] == "page":
                return 0, served.ask(lambda it: it.brief).result()
            if request["do"] == "finish":
                return finish(served)
            command, stop = str(request["command"]), threading.Event()
            asked = served.ask(lambda it: it.shell(command, SECONDS, stop=stop))
            while not wait([asked], 0.1).done:
                # The caller sends nothing more, so this means that it has hung up.
                if select.select([self.connection], [], [], 0)[0]:
                    stop.set()
            if (done := asked.result()).submitted:
                served.leave()
            return done.exit_code, done.output

    Path(oncall.SOCKET).unlink(missing_ok=True)
    with socketserver.ThreadingUnixStreamServer(oncall.SOCKET, Handler) as server:
        server.daemon_threads = True
        Path(oncall.SOCKET).chmod(0o666)
        (listener := threading.Thread(target=server.serve_forever, daemon=True)).start()
        served.serve(Stack(use_case))
        listener.join()


def finish(served: ServedIncident) -> tuple[int, str]:
    """An agent that never looked has failed too, so the incident is armed even then."""
    served.ask(lambda it: None)
    served.leave()
    try:
        told = outcome(record := served.ended.result())
        shutil.copytree(record.folder, RESULT / "run", dirs_exist_ok=True)
    except ForgeError as error:
        told = {"verdict": "error", "reason": str(error), "score": None}
    write_json(RESULT / "outcome.json", told)
    return 0, ""


if __name__ == "__main__":
    if sys.argv[1] == "finish":
        sys.exit(oncall.ask(do="finish"))
    interrupts.install()
    with suppress(KeyboardInterrupt):
        serve(*sys.argv[2:])
