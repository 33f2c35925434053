"""Hand one page to a responder that works from outside, and count its shell calls.

    python benchmarks/blind.py ticketing double-charges /tmp/page

writes /tmp/page/brief.md and /tmp/page/sh. The responder runs `/tmp/page/sh`, with a script on its
standard input, for each call in the sandbox. The result is printed once it has submitted.
"""

import json
import socket
import sys
import time
from pathlib import Path

from forge.drill import Incident, Stack

SECONDS, CALL_SECONDS = 25 * 60, 180
CLIENT = """#!{python}
import socket, sys
with socket.socket(socket.AF_UNIX) as line:
    line.connect({address!r})
    line.sendall(sys.stdin.buffer.read())
    line.shutdown(socket.SHUT_WR)
    sys.stdout.buffer.write(line.makefile("rb").read())
"""


def answer_calls(incident: Incident, listener: socket.socket) -> int:
    calls, deadline = 0, time.monotonic() + SECONDS
    while (left := deadline - time.monotonic()) > 0:
        listener.settimeout(left)
        try:
            line = listener.accept()[0]
        except TimeoutError:
            break
        with line:
            done = incident.shell(line.makefile().read(), CALL_SECONDS)
            calls += 1
            line.sendall(f"{done.output}\n[exit code {done.exit_code}]\n".encode())
        if done.submitted:
            break
    return calls


def main(use_case: str, scenario: str, folder: Path) -> None:
    folder.mkdir(parents=True)
    address = str(folder / "socket")
    with (
        socket.create_server(address, family=socket.AF_UNIX) as listener,
        Stack(use_case) as stack,
        stack.incident(scenario) as incident,
    ):
        (folder / "sh").write_text(CLIENT.format(python=sys.executable, address=address))
        (folder / "sh").chmod(0o755)
        (folder / "brief.md").write_text(incident.brief)
        calls = answer_calls(incident, listener)
    record = incident.record
    failed = {it.id: it.detail for it in record.checks if it.measured and not it.ok}
    result = {"scenario": scenario, "verdict": record.verdict, "calls": calls, "run": record.run_id}
    print(json.dumps(result | {"failed": failed or record.reason}))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
