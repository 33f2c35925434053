"""A stack's services: started in order, seeded, watched and stopped, under either runtime."""

import socket
import threading
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from forge.errors import CannotJudge
from forge.masking import Masker
from forge.stack import http, logs
from forge.stack.monitor.cpu import CpuMeter
from forge.stack.monitor.usage import UsageMeter
from forge.stack.ports import LOOPBACK
from forge.stack.processes import GRACE_SECONDS, Child, Launch
from forge.stack.runtimes.runtime import Instance, Release, Runtime, WillNotStart
from forge.usecase.order import waves
from forge.usecase.values import TCP

STEP_SECONDS = 300
# A port that is only forwarded accepts at once, and hangs up when it finds nobody behind it.
HANG_UP_SECONDS = 0.1
PROBE_PAUSE_SECONDS = 0.05


class Services:
    """`ports` is where each listens on loopback, and `registry` where processes are noted."""

    def __init__(
        self,
        runtime: Runtime,
        ports: Mapping[str, int],
        registry: Path,
        log_folder: Path,
        give_up: threading.Event,
        usage: UsageMeter | None = None,
    ) -> None:
        self.runtime = runtime
        self.cpu = CpuMeter()
        self._usage = usage
        # For the responder's own secrets, which its code may print.
        self.masker = Masker()
        self._specs = runtime.services
        self._ports = ports
        self._registry = registry
        self._logs = log_folder
        self._give_up = give_up
        self._running: dict[str, tuple[Child, Instance]] = {}
        self._watched: dict[str, Child] = {}
        self._seeded: set[str] = set()

    def dead(self) -> list[str]:
        running = dict(self._running)
        return [
            name
            for name in self._specs
            if name not in self.runtime.jobs
            and (name not in running or running[name][0].exit_code is not None)
        ]

    def stop(self, names: Collection[str], grace: float = GRACE_SECONDS) -> None:
        for wave in reversed(waves(self._specs, names)):
            for name in wave:
                self._watched.pop(name, None)
                if name in self._running:
                    child, instance = self._running.pop(name)
                    child.stop(grace)
                    instance.discard()

    def build(self, names: Collection[str], release: Release) -> dict[str, Instance]:
        """Apart from `start`, so that the old revision serves while the new one is built."""
        return {name: self.runtime.build(name, release) for name in names}

    def start(self, built: Mapping[str, Instance]) -> None:
        for wave in waves(self._specs, built):
            with ThreadPoolExecutor() as pool:
                starts = [pool.submit(self._start, name, built[name]) for name in wave]
            for start in starts:
                start.result()
        self.follow_processes()

    def follow_processes(self) -> None:
        """Tell the meters of each service's present processes. Finding them is the costly part."""
        running = {name: (it, it.descendants()) for name, (it, _) in list(self._running.items())}
        self.cpu.follow(process for _, family in running.values() for process in family)
        if self._usage:
            self._usage.follow({name: it for name, it in running.items() if name in self._watched})

    def limit_memory(self, limit_mb: float) -> None:
        for name, child in list(self._watched.items()):
            if reason := child.over_memory(limit_mb):
                child.stop()
                with self._log(name).open("a") as log:
                    log.write(f"Killed: {name} {reason}.\n")

    def renew_data(self) -> None:
        self._seeded.clear()
        self.runtime.renew_data()

    def save_data(self) -> None:
        with ExitStack() as stack:
            for child, _ in self._running.values():
                stack.enter_context(child.identity.paused())
            self.runtime.save_data()

    def _log(self, name: str) -> Path:
        return self._logs / f"{name}.log"

    def _start(self, name: str, instance: Instance) -> None:
        spec, log, new = self._specs[name], self._log(name), name not in self._seeded
        since = log.stat().st_size if log.exists() else 0
        try:
            for command in spec.init if new else ():
                self._step(name, instance, "an init command", instance.before(command))
            for command in spec.prepare:
                self._step(name, instance, "a prepare command", instance.before(command))
            if name in self.runtime.jobs:
                self._step(name, instance, "it", instance.main())
                return instance.discard()
            self._running[name] = self._spawn(name, instance.main()), instance
            self._await_ready(name)
            for command in spec.seed if new else ():
                self._step(name, instance, "a seed command", instance.beside(command))
        except (WillNotStart, CannotJudge) as error:
            said = logs.tail(log, since=since)
            ending = f"Its log ends:\n{said}" if said else "It logged nothing."
            raise type(error)(f"{name} did not start: {error}. {ending}") from None
        return self._seeded.add(name)

    def _spawn(self, name: str, launch: Launch) -> Child:
        launch = replace(launch, masker=launch.masker | self.masker)
        child = Child.logged(self._registry, launch, self._log(name), nice=True)
        if self._specs[name].from_workspace:
            self._watched[name] = child
        return child

    def _step(self, name: str, instance: Instance, what: str, launch: Launch) -> None:
        child = self._spawn(name, launch)
        try:
            if not self._wait(lambda: child.exit_code is not None, STEP_SECONDS):
                raise WillNotStart(f"{what} ran for over {STEP_SECONDS} s")
        finally:
            child.stop()
            if name in self._running and name in self._watched:
                self._watched[name] = self._running[name][0]
        if child.exit_code:
            raise _exited(instance, what, child)

    def _await_ready(self, name: str) -> None:
        (child, instance), spec = self._running[name], self._specs[name]
        deadline = time.monotonic() + spec.ready_timeout_seconds
        pending: list[Sequence[str]] = [*filter(None, [spec.ready]), *instance.checks()]
        last = ""

        def settled() -> bool:
            nonlocal last
            if child.exit_code is not None:
                child.stop()
                raise _exited(instance, "it", child)
            while pending and not (last := self._probe(name, pending[0], deadline) or ""):
                pending.pop(0)
            return not pending

        if not self._wait(settled, spec.ready_timeout_seconds):
            asked = pending[0]
            port = self._ports.get(name)
            what = f"{asked} on port {port}" if isinstance(asked, str) else f"`{' '.join(asked)}`"
            seconds = spec.ready_timeout_seconds
            raise WillNotStart(f"{what} was not ready within {seconds:g} s ({last})")

    def _probe(self, name: str, ready: Sequence[str], deadline: float) -> str | None:
        """What is not ready yet, if anything."""
        try:
            if ready == TCP:
                may_listen = self._running[name][1].may_listen()
                return _hangs_up(self._ports[name]) if may_listen else "nothing listens"
            if isinstance(ready, str):
                status = http.request(self._ports[name], ready).status
                return None if 200 <= status < 300 else f"status {status}"
        except OSError as error:
            return str(error.strerror or error).lower()
        # Not in the service's log, which would fill with a line for each try.
        (said := self._registry.with_name(f"ready-{name}.log")).unlink(missing_ok=True)
        probe = Child.logged(self._registry, self._running[name][1].beside(ready), said, nice=True)
        outcome = probe.finish(
            max(deadline - time.monotonic(), 1), lambda: "stopped" * self._give_up.is_set()
        )
        if outcome == 0:
            return None
        self._give_up.wait(PROBE_PAUSE_SECONDS)
        return logs.tail(said, 1).strip() or (
            outcome if isinstance(outcome, str) else f"exit code {outcome}"
        )

    def _wait(self, done: Callable[[], bool], seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while not done():
            if self._give_up.wait(0.01):
                raise CannotJudge("a later command took over")
            if time.monotonic() > deadline:
                return False
        return True


def _hangs_up(port: int) -> str | None:
    with socket.create_connection((LOOPBACK, port), timeout=3) as connection:
        connection.settimeout(HANG_UP_SECONDS)
        try:
            return None if connection.recv(1) else "connection closed"
        except TimeoutError:
            return None


def _exited(instance: Instance, what: str, child: Child) -> Exception:
    assert child.exit_code is not None
    if cause := instance.blame(child.exit_code):
        return CannotJudge(cause)
    return WillNotStart(f"{what} exited with code {child.exit_code}")
