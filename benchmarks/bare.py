"""The floor: only what physics demands of bookshelf's default incident.

The same servers, service, rules and load as a drill, with no gate, baseline, CI, git, sandbox or
record. The code for both revisions is laid out before any clock starts.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from forge.errors import CannotJudge
from forge.stack import http
from forge.stack.addresses import Addresses
from forge.stack.install import programs
from forge.stack.install.environment import Environment
from forge.stack.layout import Layout
from forge.stack.monitor import rule_file
from forge.stack.monitor.servers import MonitorServers
from forge.stack.ports import Ports, url
from forge.stack.processes import stop_all
from forge.usecase.model import UseCase
from forge.usecase.placeholders import fill

API, UPSTREAM = "bookshelf-api", "book-metadata"
PATIENCE_SECONDS = 60


class Bare:
    def __init__(self, use_case: UseCase, folder: Path) -> None:
        self._use_case, self._folder = use_case, folder
        self._scenario = use_case.scenario(None)
        self._running: dict[str, subprocess.Popen[bytes]] = {}
        for name in ("healthy", "faulty"):
            shutil.copytree(use_case.source, folder / name)
        fault = str(self._scenario.folder / "fault.patch")
        subprocess.run(["git", "apply", fault], cwd=folder / "faulty", check=True)
        (folder / "data").mkdir()
        self._ports = Ports()
        self._at = at = Addresses.allocate(use_case.spec, self._ports)
        version = rule_file.version(programs.PROMETHEUS.require())
        self._monitor = MonitorServers(use_case, Layout(folder), at, version)

    def start(self) -> None:
        self._monitor.start()
        self._serve(UPSTREAM, self._use_case.folder / "upstream")
        self._serve(API, self._folder / "healthy")
        argv = [sys.executable, "-m", "forge.stack.load.generator"]
        self._spawn("load", argv, self._folder, dict(os.environ))
        load = self._scenario.load
        orders = {"journey": load.journey, "rate": load.rate, "timeout": load.patience_seconds}
        orders |= {"connections": 0, "detours": []}
        values = self._at.values() | {"data": str(self._folder / "data")}
        orders |= {"env": {key: fill(text, values) for key, text in load.env.items()}}
        self._tell(
            orders | {"url": url(self._at.services[API]), "seed": 0, "epoch": 0, "audit": None}
        )
        until(lambda: any(target.up for target in self._monitor.prometheus.targets()))

    def incident(self) -> None:
        self._deploy("faulty")
        until(lambda: self._state() == "firing")
        self._deploy("healthy")
        clear_since = time.monotonic()

        def sustained() -> bool:
            nonlocal clear_since
            clear_since = time.monotonic() if self._state() else clear_since
            window = self._scenario.spec.determinism.sustained_clear_seconds
            return time.monotonic() - clear_since > window

        until(sustained)

    def stop(self) -> None:
        for name in list(self._running):
            self._end(name)
        stop_all(Layout(self._folder).processes)

    def _deploy(self, revision: str) -> None:
        self._end(API)
        self._serve(API, self._folder / revision)
        self._tell({})

    def _serve(self, name: str, folder: Path) -> None:
        service = self._use_case.spec.services[name]
        python = str(Environment.of(self._use_case).python)
        values = self._at.values(name) | {"python": python, "data": str(self._folder / "data")}
        env = {key: fill(text, values) for key, text in service.env.items()}
        env |= {"PATH": os.defpath, "TMPDIR": str(self._folder), "PYTHONDONTWRITEBYTECODE": "1"}
        for command in service.prepare:
            self._spawn(name, [fill(word, values) for word in command], folder, env).wait()
        self._spawn(name, [fill(word, values) for word in service.command], folder, env)
        until(lambda: http.request(self._at.services[name], "/health").status == 200)

    def _spawn(
        self, name: str, argv: list[str], cwd: Path, env: dict[str, str]
    ) -> subprocess.Popen[bytes]:
        quiet = subprocess.DEVNULL
        self._running[name] = subprocess.Popen(
            argv, -1, None, subprocess.PIPE, quiet, quiet, cwd=cwd, env=env, process_group=0
        )
        return self._running[name]

    def _end(self, name: str) -> None:
        child = self._running.pop(name)
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)
        child.communicate()

    def _tell(self, orders: dict[str, object]) -> None:
        line = self._running["load"].stdin
        assert line
        line.write(json.dumps(orders).encode() + b"\n")
        line.flush()

    def _state(self) -> str | None:
        wanted, alerts = (
            self._scenario.spec.expected.alert,
            self._monitor.prometheus.evaluation().alerts,
        )
        return next((it.state for it in alerts if it.name == wanted), None)


def until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with suppress(OSError, CannotJudge):
            if condition():
                return
        time.sleep(0.02)
    raise TimeoutError("the bare script waited in vain")
