"""Each command's time and memory, on small and large inputs: python benchmarks/commands.py"""

import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from forge.incident.run import Run

FORGE = Path(sys.executable).with_name("forge")
BOOKSHELF = Path(__file__).parents[1] / "use-cases/bookshelf"
# A new process has its parent's peak of memory, so a small one starts each command.
METER = """
import os, subprocess, sys
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
_, status, used = os.wait4(child.pid, 0)
print(os.waitstatus_to_exitcode(status), used.ru_maxrss)
"""


def measure(name, *arguments, times=3, codes=(0,)):
    took = []
    for _ in range(times):
        began = time.monotonic()
        said = subprocess.check_output([sys.executable, "-S", "-c", METER, FORGE, *arguments])
        took.append(time.monotonic() - began)
        code, kilobytes = map(int, said.split())
        assert code in codes, f"{name} exited with {code}"
    print(f"{median(took):6.2f} s {kilobytes / 1024:5.0f} MB  {name}", flush=True)


def lengthened(run, seconds):
    """A copy whose responder took that much longer: the second before the hand-off repeats."""

    def later(event, by):
        moved = {key: round(event[key] + by, 4) for key in ("t", "until") if key in event}
        for key in ("begun", "ended") * (event["kind"] == "journeys"):
            moved[key] = [[round(t + by, 4), *rest] for t, *rest in event[key]]
        return event | moved

    copy = shutil.copytree(run, Path("long", run.name))
    events = [*map(json.loads, (run / "timeline.jsonl").read_text().splitlines())]
    at = 1 + next(at for at, it in enumerate(events) if it["kind"] == "attempt")
    recent = (it for it in events[:at] if it["t"] > events[at - 1]["t"] - 1)
    second = [it for it in recent if it["kind"] in ("sample", "journeys")]
    waiting = (later(it, by + 1) for by in range(seconds) for it in second)
    every = (*events[:at], *waiting, *(later(it, seconds) for it in events[at:]))
    (copy / "timeline.jsonl").write_text("".join(json.dumps(it) + "\n" for it in every))
    Run(copy).write_record()
    return copy


def har(path, entries):
    """Each has an answer of 25 kB, with emoji."""
    rng = random.Random(0)

    def entry(number):
        rows = [{"id": it, "title": f"📚 {rng.randbytes(50).hex()}"} for it in range(180)]
        content = {"mimeType": "application/json", "text": json.dumps(rows, ensure_ascii=False)}
        return {
            "startedDateTime": "2026-10-10T13:55:36Z",
            "request": {"method": "GET", "url": f"http://shop.test/books/{1 + number % 10}"},
            "response": {"status": 200, "content": content},
        }

    document = {"log": {"entries": [*map(entry, range(entries))]}}
    path.write_text(json.dumps(document, ensure_ascii=False), encoding="utf-8")
    return path


def access_log(path, lines):
    line = '10.0.{}.1 - - [10/Oct/2026:13:55:36 +0000] "GET /books/{} HTTP/1.1" 200 {}\n'.format
    path.write_text("".join(line(it % 250, 1 + it % 10, it) for it in range(lines)))
    return path


def main():
    subprocess.run([FORGE, "e2e", "bookshelf"], check=True, capture_output=True)
    (run,) = Path("runs").glob("[0-9]*")
    for command in ("--help", "menu bookshelf", "status bookshelf", "verify bookshelf"):
        measure(command, *command.split(), times=9, codes=(0, 1, 3))
    measure("report, a run of 20 s", "report", run)
    measure("report, a run of 150 minutes", "report", lengthened(run, 9000))
    for make, name, size in (
        (har, "small.har", 40),
        (har, "large.har", 8300),
        (access_log, "large.log", 2_000_000),
    ):
        file = make(Path(name), size)
        case = shutil.copytree(BOOKSHELF, Path(f"for-{name}", "bookshelf"))
        name = f"traffic import, {name} of {file.stat().st_size / 1e6:.0f} MB"
        measure(name, "traffic", "import", case, file, times=1)
    measure("assets demo", "assets", "demo", times=1)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["FORGE_HOME"] = scratch
        main()
