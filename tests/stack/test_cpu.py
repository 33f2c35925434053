import os
import subprocess
import sys

import psutil

from forge.stack.monitor.cpu import CpuMeter

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
BURN = "import time\nwhile time.process_time() < 0.5: pass"


def test_what_a_service_burns_is_its_own_even_in_a_child_that_has_ended():
    script = f'read go; "$0" -c "{BURN}"; echo; read stop'
    meter, unrelated = CpuMeter(), CpuMeter()
    with psutil.Popen(["sh", "-c", script, sys.executable], **PIPES) as service:
        meter.follow([service])
        service.stdin.write(b"\n")
        service.stdout.readline()
        assert meter.read()[1] > 0.4 and unrelated.read()[1] == 0
    assert meter.read()[1] > 0.4


def test_two_processes_on_one_core_wait_for_each_other():
    core = min(os.sched_getaffinity(0))
    script = f"import os\nos.sched_setaffinity(0, [{core}])\ninput()\n{BURN}\nprint(flush=True)"
    argv, meter = [sys.executable, "-c", f"{script}\nos.read(0, 1)"], CpuMeter()
    with psutil.Popen(argv, **PIPES) as one, psutil.Popen(argv, **PIPES) as other:
        meter.follow([one, other])
        before = meter.read()[2]
        for service in (one, other):
            service.stdin.write(b"\n")
        for service in (one, other):
            service.stdout.readline()
        assert meter.read()[2] - before > 0.3
