"""A stack's services: started in order, seeded, watched and stopped, under either runtime."""

import math
import socket
import threading
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from forge.errors import CannotJudge
from forge.masking import Masker
from forge.processes.family import GRACE_SECONDS
from forge.processes.table import ProcessTable
from forge.stack import http, logs
from forge.stack.addresses import Addresses
from forge.stack.databases.table import KINDS
from forge.stack.links.control import Links
from forge.stack.monitor.cpu import CpuMeter
from forge.stack.monitor.usage import UsageMeter
from forge.stack.ports import LOOPBACK
from forge.stack.processes import Child, Launch
from forge.stack.runtimes.runtime import Instance, InstanceId, Release, Runtime, WillNotStart
from forge.usecase.order import waves
from forge.usecase.values import TCP

STEP_SECONDS = 300
# A port that is only forwarded accepts at once, and hangs up when it finds nobody behind it.
HANG_UP_SECONDS = 0.1
PROBE_PAUSE_SECONDS = 0.05


class Services:
    """`registry` is where processes are noted."""

    def __init__(
        self,
        runtime: Runtime,
        at: Addresses,
        registry: Path,
        log_folder: Path,
        give_up: threading.Event,
        usage: UsageMeter | None = None,
        links: Links | None = None,
    ) -> None:
        self.runtime = runtime
        self.cpu = CpuMeter()
        self._usage = usage
        self._links = links
        # For the responder's own secrets, which its code may print.
        self.masker = Masker()
        # All that should run, whether or not it does.
        self.instances: dict[InstanceId, Instance] = {}
        self._specs = runtime.services
        self._at = at
        self._registry = registry
        self._logs = log_folder
        self._give_up = give_up
        self._running: dict[InstanceId, Child] = {}
        self._watched: dict[InstanceId, Child] = {}
        self._seeded: set[str] = set()
        self._stalls: dict[InstanceId, tuple[threading.Thread, threading.Event]] = {}

    def runs(self, id: InstanceId) -> bool:
        return (child := self._running.get(id)) is not None and child.exit_code is None

    def dead(self) -> list[str]:
        """The services of which an instance is missing."""
        ids = {*map(InstanceId, self._specs), *self.instances.copy()}
        missing = {it.service for it in ids if not self.runs(it)}
        return [name for name in self._specs if name in missing and name not in self.runtime.jobs]

    def ids(self, names: Collection[str], release: Release) -> list[InstanceId]:
        counts = {name: release.instances.get(name, self._specs[name].instances) for name in names}
        return [InstanceId(name, 1 + n) for name, count in counts.items() for n in range(count)]

    def stop(self, names: Collection[str], grace: float = GRACE_SECONDS) -> None:
        for wave in reversed(waves(self._specs, names)):
            self.stop_instances([it for it in self.instances if it.service in wave], grace)

    def stop_instances(self, ids: Collection[InstanceId], grace: float = GRACE_SECONDS) -> None:
        def stop(id: InstanceId) -> None:
            self._watched.pop(id, None)
            if child := self._running.pop(id, None):
                child.stop(grace)
            if instance := self.instances.pop(id, None):
                instance.discard()

        self.end_stalls(ids)
        self.route(ids, False)
        with ThreadPoolExecutor() as pool:
            list(pool.map(stop, ids))

    def stall(self, id: InstanceId, seconds: float, every_seconds: float) -> None:
        def now_and_then(child: Child) -> None:
            while not over.is_set():
                with suppress(CannotJudge), child.identity.paused():
                    over.wait(seconds)
                over.wait(every_seconds - seconds)

        self.end_stalls([id])
        over = threading.Event()
        thread = threading.Thread(target=now_and_then, args=[self._running[id]], daemon=True)
        self._stalls[id] = thread, over
        thread.start()

    def end_stalls(self, ids: Collection[InstanceId] | None = None) -> None:
        for id in [it for it in self._stalls if ids is None or it in ids]:
            thread, over = self._stalls.pop(id)
            over.set()
            thread.join()

    def route(self, ids: Collection[InstanceId], serving: bool) -> None:
        for id in ids:
            if self._links:
                self._links.route(id, serving)

    def build(self, names: Collection[str], release: Release) -> dict[InstanceId, Instance]:
        """Apart from `start`, so that the old revision serves while the new one is built."""
        return self.build_instances(self.ids(names, release), release)

    def build_instances(
        self, ids: Collection[InstanceId], release: Release
    ) -> dict[InstanceId, Instance]:
        return {id: self.runtime.build(id.service, release, id.number) for id in ids}

    def start(self, built: Mapping[InstanceId, Instance]) -> None:
        def in_turn(name: str) -> None:
            """Since two migrations must not run at once."""
            for id in (it for it in built if it.service == name):
                self._start(id, built[id])

        self.instances |= built
        for wave in waves(self._specs, {it.service for it in built}):
            with ThreadPoolExecutor() as pool:
                starts = [pool.submit(in_turn, name) for name in wave]
            for start in starts:
                start.result()
        self.follow_processes(ProcessTable())

    def follow_processes(self, table: ProcessTable) -> None:
        """Tell the meters of each service's present processes."""
        running = {id: (it, it.descendants(table)) for id, it in self._running.copy().items()}
        families = [family for _, family in running.values()]
        # What the router uses, they have asked of it.
        families += [self._links.router.descendants(table)] if self._links else []
        self.cpu.follow(process for family in families for process in family)
        if self._usage:
            self._usage.follow({str(id): it for id, it in running.items() if id in self._watched})

    def hold_to_limits(self, memory_mb: float, table: ProcessTable) -> None:
        """A database writes what its clients tell it to, so it has all but the memory's."""
        stores = {
            id: it for id, it in self._running.copy().items() if self._specs[id.service].third_party
        }
        for id, child in (stores | self._watched).items():
            limit = math.inf if id in stores else memory_mb
            if child.exit_code is None and (reason := child.over_limits(limit, table)):
                child.stop()
                with self._log(id).open("a") as log:
                    log.write(f"Killed: {id} {reason}.\n")

    def renew_data(self) -> None:
        self._seeded.clear()
        self.runtime.renew_data()

    def take_as_seeded(self) -> None:
        """For data that was made elsewhere."""
        self._seeded.update(self._specs)

    def save_data(self, copy_in: Path) -> None:
        with ExitStack() as stack:
            for child in self._running.values():
                stack.enter_context(child.identity.paused())
            self.runtime.save_data(copy_in)

    def _log(self, id: InstanceId) -> Path:
        return self._logs / f"{str(id).replace('/', '.')}.log"

    def _start(self, id: InstanceId, instance: Instance) -> None:
        spec, log, new = self._specs[id.service], self._log(id), id.service not in self._seeded
        since = log.stat().st_size if log.exists() else 0
        try:
            for command in spec.init if new else ():
                self._step(id, "an init command", instance.before(command))
            for words in instance.prepare:
                self._step(id, "a prepare command", instance.before(words))
            if id.service in self.runtime.jobs:
                self._step(id, "it", instance.main())
                return self.instances.pop(id).discard()
            self._running[id] = self._spawn(id, instance.main())
            try:
                self._await_ready(id)
            finally:
                # One that never gets ready is still called, as it would be if it were the only one.
                self.route([id], True)
            if new and spec.kind and isinstance(spec.seed, str):
                seeding = replace(instance.beside(KINDS[spec.kind].SEED), stdin=Path(spec.seed))
                self._step(id, f"its seed, {Path(spec.seed).name},", seeding)
            for command in spec.seed if new and isinstance(spec.seed, list) else ():
                self._step(id, "a seed command", instance.beside(command))
        except (WillNotStart, CannotJudge) as error:
            said = logs.tail(log, since=since)
            ending = f"Its log ends:\n{said}" if said else "It logged nothing."
            raise type(error)(f"{id} did not start: {error}. {ending}") from None
        return self._seeded.add(id.service)

    def _spawn(self, id: InstanceId, launch: Launch) -> Child:
        launch = replace(launch, masker=launch.masker | self.masker)
        child = Child.logged(self._registry, launch, self._log(id), nice=True)
        if self._specs[id.service].from_workspace:
            self._watched[id] = child
        return child

    def _step(self, id: InstanceId, what: str, launch: Launch) -> None:
        child = self._spawn(id, launch)
        try:
            if not self._wait(lambda: child.exit_code is not None, STEP_SECONDS):
                raise WillNotStart(f"{what} ran for over {STEP_SECONDS} s")
        finally:
            child.stop()
            if id in self._running and id in self._watched:
                self._watched[id] = self._running[id]
        if child.exit_code:
            raise _exited(self.instances[id], what, child)

    def _await_ready(self, id: InstanceId) -> None:
        child, instance, spec = self._running[id], self.instances[id], self._specs[id.service]
        deadline = time.monotonic() + spec.ready_timeout_seconds
        pending: list[Sequence[str]] = [*filter(None, [spec.ready]), *instance.checks()]
        last = ""

        def settled() -> bool:
            nonlocal last
            if child.exit_code is not None:
                child.stop()
                raise _exited(instance, "it", child)
            while pending and not (last := self._probe(id, pending[0], deadline) or ""):
                pending.pop(0)
            return not pending

        if not self._wait(settled, spec.ready_timeout_seconds):
            asked, port = pending[0], self._port(id)
            what = f"{asked} on port {port}" if isinstance(asked, str) else f"`{' '.join(asked)}`"
            seconds = spec.ready_timeout_seconds
            hint = ". If it has a port of its own, give that as `port`" * (
                "refused" in last and id.service not in self._seeded
            )
            raise WillNotStart(f"{what} was not ready within {seconds:g} s ({last}){hint}")

    def _port(self, id: InstanceId) -> int:
        return self._at.of_instance(*id).services.get(id.service, 0)

    def _probe(self, id: InstanceId, ready: Sequence[str], deadline: float) -> str | None:
        """What is not ready yet, if anything."""
        instance = self.instances[id]
        try:
            if ready == TCP:
                return _hangs_up(self._port(id)) if instance.may_listen() else "nothing listens"
            if isinstance(ready, str):
                status = http.request(self._port(id), ready).status
                return None if 200 <= status < 300 else f"status {status}"
        except OSError as error:
            return str(error.strerror or error).lower()
        # Not in the service's log, which would fill with a line for each try.
        (said := self._registry.with_name(f"ready-{id.service}.log")).unlink(missing_ok=True)
        probe = Child.logged(self._registry, instance.beside(ready), said, nice=True)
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
