"""A process that has loaded the hook follows the clock, however it tells the time."""

import os
import shutil
import subprocess
import sys

import pytest

from forge.behaviour.leaks import REPORT
from forge.stack.clock import MovableClock
from forge.stack.hooks.clock import HEARD

PYTHON = """
import datetime, threading, time
class Cache: clock = time.monotonic
read = lambda: [time.time(), Cache().clock(), datetime.datetime.now().timestamp()]
waits = [threading.Timer(3600, bool), threading.Thread(target=time.sleep, args=[3600])]
for it in waits: it.start()
before = read(); time.sleep(0.1); print(flush=True); input()
for it in waits: it.join()
print(*(round((b - a) / 86400) for a, b in zip(before, read())))
"""
NODE = """
const read = () => [Date.now(), performance.now(), +new Date()], before = read();
setTimeout(() => console.log(...read().map((it, n) => Math.round((it - before[n]) / 864e5))), 36e5);
console.log();
"""


@pytest.mark.parametrize("argv", [(sys.executable, "-c", PYTHON), ("node", "-e", NODE)])
def test_a_jump_moves_each_clock_and_ends_long_waits(tmp_path, argv):
    if not shutil.which(argv[0]):
        pytest.skip("It needs Node.")
    clock, pipe = MovableClock.at(tmp_path), subprocess.PIPE
    env = os.environ | clock.env(str(tmp_path), {})
    child = subprocess.Popen(argv, env=env, stdin=pipe, stdout=pipe, stderr=pipe, text=True)
    try:
        child.stdout.readline()
        clock.put_ahead(2 * 86400)
        assert child.communicate("\n", timeout=30) == ("2 2 2\n", f"{HEARD}\n")
    finally:
        child.kill()


@pytest.mark.parametrize(
    "argv",
    [
        (sys.executable, "-c", "import time; print(flush=True); input(); time.time()"),
        ("node", "-e", "console.log(); process.stdin.on('data', () => setTimeout(() => {}, 400))"),
    ],
)
def test_a_process_reports_its_heap_when_asked(tmp_path, argv):
    if not shutil.which(argv[0]):
        pytest.skip("It needs Node.")
    clock, pipes = MovableClock.at(tmp_path), dict.fromkeys(("stdin", "stdout", "stderr"), -1)
    with subprocess.Popen(
        argv, env=os.environ | clock.env(str(tmp_path), {}), text=True, **pipes
    ) as child:
        child.stdout.readline()
        clock.ask_for_heaps(7)
        (number, pid, size, _), *_ = REPORT.findall(child.communicate("\n", timeout=30)[1])
    assert (number, int(pid)) == ("7", child.pid) and int(size) > 1000


def test_node_counts_the_timers_that_would_repeat_for_ever(tmp_path):
    if not shutil.which("node"):
        pytest.skip("It needs Node.")
    clock, pipes = MovableClock.at(tmp_path), dict.fromkeys(("stdin", "stdout", "stderr"), -1)
    script = (
        "const timers = [1, 2, 3].map(() => setInterval(() => {}, 9000).unref());"
        "clearInterval(timers[0]); setTimeout(() => {}, 9000).unref(); console.log();"
        "process.stdin.on('data', () => setTimeout(() => {}, 400))"
    )
    env = os.environ | clock.env(str(tmp_path), {})
    with subprocess.Popen(["node", "-e", script], env=env, text=True, **pipes) as child:
        child.stdout.readline()
        clock.ask_for_heaps(1)
        reports = REPORT.findall(child.communicate("\n", timeout=30)[1])
    assert reports[1][2:] == ("2", "repeating timers")
