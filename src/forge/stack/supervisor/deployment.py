"""The release that a stack's services run, and the faulty one that they can be put back to."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from forge.errors import ForgeError
from forge.stack.git.repository import Repository
from forge.stack.layout import Layout, copy, renew
from forge.stack.monitor.servers import MonitorServers
from forge.stack.runtimes.runtime import Release
from forge.stack.runtimes.services import Services


class Deployment:
    def __init__(self, layout: Layout, services: Services, monitor: MonitorServers | None) -> None:
        self._layout, self._services, self._monitor = layout, services, monitor
        self._runtime = services.runtime
        self._release: Release | None = None
        # The snapshot holds the data and the logs as they were when this went in.
        self.fault: Release | None = None

    @property
    def release(self) -> Release:
        assert self._release
        return self._release

    @property
    def healthy(self) -> Release:
        origin = Repository(self._layout.origin)
        return Release(origin, origin.resolve())

    @property
    def from_workspace(self) -> list[str]:
        return [name for name, it in self._runtime.services.items() if it.from_workspace]

    def start_afresh(self, release: Release, new_logs: bool) -> None:
        """Every service, on new data."""
        self._release = release
        with self._usual_instances():
            self._services.stop(self._runtime.services, grace=0)
            self._services.renew_data()
            if new_logs:
                renew(self._layout.logs)
            self._services.start(self._services.build(self._runtime.services, release))

    def deploy(self, release: Release, is_fault: bool) -> None:
        """Restart the workspace's services, and any other whose settings change."""
        names = [
            name
            for name, service in self._runtime.services.items()
            if service.from_workspace or release.env.get(name) != self.release.env.get(name)
        ]
        built = self._services.build(names, release)
        self._release = release
        self._services.stop(names)
        if is_fault:
            self.fault = release
            self._services.save_data(self._layout.snapshot)
            copy(self._layout.logs, self._layout.snapshot / "logs")
        self._services.start(built)

    def restart_on(self, release: Release, names: Sequence[str] | None, number: int | None) -> None:
        """These services, or else the workspace's. What will not start stays down."""
        every = self._services.ids(names or self.from_workspace, release)
        ids = [it for it in every if number in (None, it.number)]
        built = self._services.build_instances(ids, release)
        self._release = release
        self._services.stop_instances(ids)
        self._services.start(built)

    def scale(self, name: str, count: int) -> None:
        """The instances that stay are not touched. Prometheus never scrapes one that is gone."""
        release = replace(self.release, instances={**self.release.instances, name: count})
        before, after = (self._services.ids([name], it) for it in (self.release, release))
        added, dropped = after[len(before) :], before[count:]
        try:
            self._services.start(self._services.build_instances(added, release))
        except ForgeError:
            self._services.stop_instances(added, grace=0)
            raise
        self._release = release
        self._services.route(dropped, False)
        try:
            if self._monitor and self._monitor.announce_instances(release.instances):
                self._monitor.await_instances()
        finally:
            self._services.stop_instances(dropped)

    def roll_back(self, logs_too: bool) -> None:
        """Code and data as they were when the fault went in."""
        assert self.fault
        snapshot, keep = self._layout.snapshot, [self.healthy, self.fault]

        def meanwhile() -> None:
            if logs_too and snapshot.exists():
                copy(snapshot / "logs", self._layout.logs)
            self._runtime.forget(keep)

        self.start_on(self.fault, snapshot, meanwhile)

    def start_on(
        self, release: Release, data: Path, meanwhile: Callable[[], object] = lambda: None
    ) -> None:
        """Every service, on this copy of the data. `meanwhile` is called while none runs."""
        names, self._release = self._runtime.services, release
        with self._usual_instances():
            self._services.stop(names, grace=0)
            if data.exists():
                self._runtime.load_data(data)
            else:
                self._services.renew_data()
            meanwhile()
            self._services.start(self._services.build(names, release))

    def kill_and_start(
        self, before_the_kill: Callable[[], None] = lambda: None, also: Sequence[str] = ()
    ) -> None:
        """The workspace's services, on new copies of the same release. Those in `also` restart."""
        built = self._services.build([*self.from_workspace, *also], self.release)
        before_the_kill()
        self._services.stop(self.from_workspace, grace=0)
        self._services.stop(also)
        self._services.start(built)

    @contextmanager
    def _usual_instances(self) -> Iterator[None]:
        rescaled = self._monitor and self._monitor.announce_instances({})
        try:
            yield
        finally:
            if self._monitor and rescaled:
                self._monitor.await_instances()
