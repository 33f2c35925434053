"""The supervisor's hold on the balancer."""

import json
import os
import subprocess
import threading
from contextlib import suppress
from pathlib import Path

from forge.errors import CannotJudge
from forge.stack.addresses import Addresses
from forge.stack.layout import Layout
from forge.stack.processes import Child, Launch
from forge.stack.runtimes.runtime import InstanceId
from forge.stack.sandbox.policy import PYTHON

GONE = "The balancer is gone."


class Balancer:
    """In a process of its own, so that users never wait for the supervisor's other work."""

    def __init__(self, layout: Layout, at: Addresses) -> None:
        self._at = at
        self._serving: set[InstanceId] = set()
        self._lock = threading.Lock()
        argv = [str(PYTHON), "-I", "-S", str(Path(__file__).with_name("proxy.py"))]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._child = Child(layout.processes, Launch(argv, {}, layout.live), False, **pipes)

    @property
    def lost(self) -> bool:
        return self._child.exit_code is not None

    def route(self, instance: InstanceId, serving: bool) -> None:
        """Returns once new connections follow."""
        name, popen = instance.service, self._child.popen
        assert popen.stdin and popen.stdout
        if name not in self._at.instances:
            return
        with self._lock:
            self._serving = self._serving | {instance} if serving else self._serving - {instance}
            own = (it.number for it in sorted(self._serving) if it.service == name)
            orders = self._at.services[name], [self._at.instances[name][n - 1][0] for n in own]
            with suppress(BrokenPipeError):
                os.write(popen.stdin.fileno(), json.dumps(orders).encode() + b"\n")
            if not popen.stdout.readline() and serving:
                raise CannotJudge(GONE)
