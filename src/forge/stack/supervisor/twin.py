"""A second set of a stack's services, with no load and no monitor, to rehearse revisions on."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from forge.processes.table import ProcessTable
from forge.stack.clock import MovableClock
from forge.stack.databases.redis import Redis
from forge.stack.databases.stored import servers
from forge.stack.launcher import Launcher
from forge.stack.layout import Layout, renew
from forge.stack.links.link import Spoiling
from forge.stack.monitor import spans
from forge.stack.monitor.usage import Usage
from forge.stack.runtimes.runtime import Release
from forge.stack.supervisor.hosted import Hosted, exclusive
from forge.usecase.model import Scenario, UseCase

ERRORS = Spoiling("errors")


class Twin(Hosted):
    def __init__(self, use_case: UseCase, layout: Layout, launcher: Launcher) -> None:
        self._clock, self._ahead = MovableClock.at(layout.live / "clock"), 0
        self._counts = itertools.count(1)
        super().__init__(use_case, layout, replace(launcher, clock=self._clock), None)
        if port := launcher.addresses.spans:
            spans.receive(port, lambda _: None)
        self._links.open()

    def launcher(self) -> Launcher:
        return self._launcher

    @exclusive
    def make_data(self, release: Release, scenario: Scenario | None, seed: int, into: Path) -> None:
        """As a run of this scenario begins, before its fault."""
        self._commands = replace(self._commands, seed=seed)
        self._stop()
        self._start_on_new_data(release, new_logs=True)
        if scenario:
            self._commands.run(scenario.spec.data.commands, scenario.file)
        self._services.save_data(into)

    @exclusive
    def start_on(self, release: Release, data: Path) -> None:
        """With new logs, on this copy of the data."""
        self._stop()
        renew(self._layout.logs)
        self._count_anew()
        self._services.take_as_seeded()
        self._deployment.start_on(release, data)

    @exclusive
    def kill_and_start(self, only_with_pools: bool = False) -> None:
        """With each pool or proxy, in whose connections a probe may have left something."""
        own = self._runtime.services.items()
        between = [name for name, it in own if it.third_party and it.depends_on and not it.kind]
        pools = [it for it in between if it not in self._runtime.jobs]
        # A pool never restarts alone: a worker would take long to shed its dead connections.
        if pools or not only_with_pools:
            self._deployment.kill_and_start(also=pools)

    @exclusive
    def deploy(self, release: Release) -> None:
        self._deployment.deploy(release, is_fault=False)

    @exclusive
    def provoke(self, scenario: Scenario, seed: int) -> None:
        replace(self._commands, seed=seed).run(scenario.spec.verify.provoke, scenario.file)

    def run_commands(self, commands: Sequence[Sequence[str]], file: Path) -> None:
        self._commands.run(commands, file)

    def ask_for_heaps(self) -> int:
        self._clock.ask_for_heaps(number := next(self._counts))
        return number

    def cut_links_to(self, callees: Sequence[str], how: Spoiling = ERRORS) -> None:
        """All other links are mended."""
        callers = self._deployment.from_workspace
        self._links.spoil([(by, to, how) for by in callers for to in callees], 0)

    def put_clock_ahead(self, seconds: int) -> None:
        """Of the true time. Redis's keys age as much."""
        for server in servers(self._use_case.spec, self._launcher.addresses).values():
            if isinstance(server, Redis):
                server.age(seconds - self._ahead)
        self._clock.put_ahead(seconds)
        self._ahead = seconds

    def usage(self) -> dict[str, Usage]:
        self._services.follow_processes(ProcessTable())
        return self._usage.read()

    def maintain(self, table: ProcessTable) -> None:
        self._hold_to_limits(table)

    @exclusive
    def stop(self) -> None:
        self._stop()

    @exclusive
    def close(self) -> None:
        self._close()

    def _stop(self) -> None:
        self._services.stop(self._runtime.services, grace=0)
        self._links.spoil([], 0)
        self._clock.put_ahead(0)
        self._ahead = 0
