"""A person's shell, on a real terminal."""

import os
import pty
import subprocess

import psutil

from forge.processes.family import Family
from tests.driver import until


def test_a_shell_never_sees_its_job_held_still():
    keyboard, terminal = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    with subprocess.Popen(["setsid", "--ctty", "bash", "--norc", "-i"], **streams) as shell:
        family, screen = Family(psutil.Process(shell.pid)), b""
        try:
            os.write(keyboard, b"cat; echo ended with $?.\n")
            until(lambda: len(family.members()) == 2)
            for _ in range(200):
                with family.paused():
                    pass
            os.write(keyboard, b"\x04")
            while b"with 0." not in screen and b"Stopped" not in screen:
                screen += os.read(keyboard, 4096)
        finally:
            family.kill()
            os.close(keyboard)
            os.close(terminal)
    assert b"Stopped" not in screen
