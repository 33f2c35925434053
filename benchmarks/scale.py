"""What a drill costs as its work grows: python benchmarks/scale.py window|rate|files [SIZE]...

Each drills a trivial service: with a window of SIZE seconds at 100 journeys a second, at SIZE
journeys a second, or with SIZE more files in its workspace.
"""

import os
import resource
import sys
import tempfile
import time
from pathlib import Path

from forge.drill import Stack
from forge.errors import ForgeError

SIZES = {"window": [600], "rate": [500, 1000, 2000], "files": [0, 20_000]}
SERVER = """import asyncio, os

STATUS = 200


class Answer(asyncio.Protocol):
    def connection_made(self, line):
        self.line = line

    def data_received(self, _):
        self.line.write(b"HTTP/1.1 %d X\\r\\nContent-Length: 0\\r\\n\\r\\n" % STATUS)


loop = asyncio.new_event_loop()
loop.run_until_complete(loop.create_server(Answer, "127.0.0.1", os.environ["PORT"], backlog=999))
loop.run_forever()
"""
STACK = """[workspace]
source = "app"
[services.api]
command = ["{{python}}", "server.py"]
env = {{ PORT = "{{port}}" }}
ready = "tcp"
[ci]
commands = [["true"]]
[load]
service = "api"
journey = "load.py"
rate = {rate}
slo_seconds = 0.25
[monitor]
rules = ["rules.yml"]
"""
JOURNEY = """async def journey(http, rng):
    async with http.get("/") as reply:
        assert reply.status == 200
"""
RULES = """groups:
  - name: api
    rules:
      - {alert: Errors, expr: 'sum(rate(edge_journeys_total{result="error"}[1s])) > 0'}
"""
SCENARIO = """title = "Every answer is an error"
inject = {{ patch = "fault.patch", commit_message = "Change the status" }}
expected = {{ alert = "Errors" }}
determinism = {{ sustained_clear_seconds = {window} }}
"""
PATCH = "--- a/server.py\n+++ b/server.py\n@@ -2,3 +2,3 @@\n \n-STATUS = {}\n+STATUS = {}\n \n"


def write(folder: Path, window: int = 5, rate: int = 100, files: int = 0) -> Path:
    texts = {
        "stack.toml": STACK.format(rate=rate),
        "load.py": JOURNEY,
        "rules.yml": RULES,
        "app/server.py": SERVER,
        "scenarios/errors/scenario.toml": SCENARIO.format(window=window),
        "scenarios/errors/fault.patch": PATCH.format(200, 500),
        "scenarios/errors/solution/fix.patch": PATCH.format(500, 200),
        **{f"app/lib/{n // 100}/{n}.py": f"NUMBER = {n}\n" * 50 for n in range(files)},
    }
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def drill(stack: Stack) -> str:
    began, used = time.monotonic(), resource.getrusage(resource.RUSAGE_SELF)
    record = stack.run()
    seconds, cpu = time.monotonic() - began, sum(resource.getrusage(resource.RUSAGE_SELF)[:2])
    cpu -= sum(used[:2])
    why = "" if record.verdict == "passed" else f" {record.reason}"
    return f"{record.verdict} in {seconds:.1f} s, with {cpu:.1f} CPU s ({cpu / seconds:.1%}).{why}"


def main(what: str, sizes: list[int], home: Path) -> None:
    os.environ["FORGE_HOME"] = str(home)
    for size in sizes:
        try:
            with Stack(write(home / f"{what}-{size}", **{what: size})) as stack:
                for number in range(3 if what == "files" else 1):
                    print(f"{what} {size}, run {number + 1}: {drill(stack)}", flush=True)
        except ForgeError as error:
            print(f"{what} {size}: {error}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], [*map(int, sys.argv[2:])] or SIZES[sys.argv[1]], Path(scratch))
