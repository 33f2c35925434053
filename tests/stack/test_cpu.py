import subprocess
import sys

import psutil

from forge.stack.cpu import CpuMeter

BURN = "import time\nwhile time.process_time() < 0.5: pass"


def test_what_a_service_burns_is_its_own_even_in_a_child_that_has_ended():
    script = f'read go; "$0" -c "{BURN}"; echo; read stop'
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    own, unrelated = CpuMeter(), CpuMeter()

    def counted_as_own(meter):
        others, idle, total = meter.read()
        return total - idle - others

    with psutil.Popen(["sh", "-c", script, sys.executable], **pipes) as service:
        own.follow([service.pid])
        service.stdin.write(b"\n")
        service.stdout.readline()
        assert counted_as_own(own) > 0.4 and counted_as_own(unrelated) < 0.1
    assert counted_as_own(own) > 0.4
