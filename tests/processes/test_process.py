import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from forge.processes.family import alive
from forge.processes.process import Process, Running, run
from tests.driver import until

SLEEP = "/bin/sh -c 'echo $$ > part; /bin/mv part pid; exec /bin/sleep 60'"
STRAYS = {
    "in the background": f"({SLEEP} &)",
    "in a session of its own": f"(setsid {SLEEP} &)",
    "with no environment": f"(env -i {SLEEP} &)",
}
STARTED = "until [ -e pid ]; do sleep 0.01; done"


def running(folder):
    try:
        return alive(psutil.Process(int((folder / "pid").read_text())))
    except psutil.NoSuchProcess:
        return False


def shell(script, folder, seconds=60, **more):
    return run(["sh", "-c", script], os.environ, folder, seconds=seconds, kept_bytes=8, **more)


@pytest.mark.parametrize("stray", STRAYS)
def test_what_a_command_leaves_behind_is_stopped(tmp_path, stray):
    assert shell(f"{STRAYS[stray]}; {STARTED}; exit 7", tmp_path).outcome == 7
    until(lambda: not running(tmp_path), 10)


@pytest.mark.parametrize("stray", STRAYS)
def test_nothing_outlives_a_forge_that_is_killed(tmp_path, stray):
    program = (
        "import os, sys, time; from forge.processes.process import Process;"
        "it = Process(['sh', '-c', sys.argv[1]], os.environ); print(flush=True); time.sleep(60)"
    )
    argv = [sys.executable, "-c", program, f"{STRAYS[stray]}; sleep 60"]
    with subprocess.Popen(argv, cwd=tmp_path, stdout=subprocess.PIPE) as forge:
        forge.stdout.readline()
        until((tmp_path / "pid").exists)
        assert running(tmp_path)
        forge.kill()
    until(lambda: not running(tmp_path), 20)


def test_a_process_that_is_asked_to_outlives_forge(tmp_path):
    program = (
        "import os, sys; from forge.processes.process import Process;"
        "Process(['sh', '-c', sys.argv[1]], os.environ, outlive=True)"
    )
    script = "until [ -e go ]; do sleep 0.01; done; sleep 0.5; touch done"
    subprocess.run([sys.executable, "-c", program, script], cwd=tmp_path, check=True)
    (tmp_path / "go").touch()
    until((tmp_path / "done").exists, 10)


def test_only_the_end_of_both_streams_is_kept(tmp_path):
    assert shell("seq 100000; echo no >&2", tmp_path).output == b"0000\nno\n"


@pytest.mark.parametrize("script", ["yes", "head -c 2000000 /dev/zero"])
def test_printing_past_the_limit_is_a_failure(tmp_path, script):
    done = shell(script, tmp_path, printed_mb=1)
    assert (done.outcome, done.timed_out) == ("printed more than 1 MB, the limit", False)


def test_a_command_is_stopped_at_its_time(tmp_path):
    assert shell("sleep 60", tmp_path, seconds=0.05).timed_out


# lesson: stop-misses-a-starting-process
def test_another_thread_can_stop_a_command_that_is_still_being_started(tmp_path, monkeypatch):
    start, begun, started = Process.__init__, threading.Event(), Running()

    def slowly(*arguments, **options):
        start(*arguments, **options)
        begun.set()
        time.sleep(0.2)

    monkeypatch.setattr(Process, "__init__", slowly)
    with ThreadPoolExecutor() as threads:
        done = threads.submit(shell, "sleep 60", tmp_path, running=started)
        assert begun.wait(30)
        started.stop()
    assert done.result().outcome == -signal.SIGKILL


def test_no_helper_process_stays_whether_or_not_the_command_starts(tmp_path):
    before = set(psutil.Process().children())
    assert Process(["true"], os.environ).finish(60) == 0
    with pytest.raises(FileNotFoundError):
        Process([str(tmp_path / "missing")], os.environ)
    assert set(psutil.Process().children()) <= before
