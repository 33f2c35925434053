"""One set of a use case's services, with the links between them and the meters on them."""

import functools
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from forge.processes.table import ProcessTable
from forge.stack import logs
from forge.stack.addresses import Addresses
from forge.stack.commands import OwnCommands
from forge.stack.git.exports import Exports
from forge.stack.launcher import Launcher
from forge.stack.layout import Layout
from forge.stack.links.control import Links
from forge.stack.links.link import Call
from forge.stack.monitor.servers import MonitorServers
from forge.stack.monitor.usage import UsageMeter
from forge.stack.ports import Ports
from forge.stack.processes import Launch
from forge.stack.runtimes.compose.project import Project
from forge.stack.runtimes.hosting import entrances, runtime_for
from forge.stack.runtimes.runtime import InstanceId, Release
from forge.stack.runtimes.services import Services
from forge.stack.sandbox.policy import Sandbox
from forge.stack.seeds import new_seed
from forge.stack.supervisor.deployment import Deployment
from forge.usecase.model import UseCase

H = TypeVar("H", bound="Hosted")
P = ParamSpec("P")
R = TypeVar("R")


def exclusive(method: Callable[Concatenate[H, P], R]) -> Callable[Concatenate[H, P], R]:
    """One command holds a stack at a time, so a new call means that the last caller gave up."""

    @functools.wraps(method)
    def in_turn(self: H, /, *arguments: P.args, **options: P.kwargs) -> R:
        self.give_up.set()
        with self.turn:
            self.give_up.clear()
            return method(self, *arguments, **options)

    return in_turn


def launcher_for(
    use_case: UseCase, sandbox: Sandbox, project: Project | None, ports: Ports, router: Path
) -> Launcher:
    at = Addresses.allocate(use_case.spec, ports, use_case.reads_edge)
    pairs = entrances(use_case, sandbox.name, bool(project))
    at = at.balanced(use_case.spec, ports).linked(pairs, str(router), ports)
    return Launcher.of(use_case, sandbox, at, project)


class Hosted:
    def __init__(
        self, use_case: UseCase, layout: Layout, launcher: Launcher, monitor: MonitorServers | None
    ) -> None:
        self.turn = threading.Lock()
        self.give_up = threading.Event()
        self._use_case, self._layout = use_case, layout
        self._launcher = replace(launcher, exports=Exports(layout.exports))
        self._addresses = at = launcher.addresses
        self._runtime = runtime_for(use_case.spec, layout, self._launcher)
        self._usage = UsageMeter(bridged=not launcher.project and launcher.sandbox.name != "none")
        self._links = Links(layout, at)
        folders = layout.processes, layout.logs
        self._services = Services(
            self._runtime, at, *folders, self.give_up, self._usage, self._links
        )
        self._commands = OwnCommands(self._launcher, layout, use_case.spec.data.env, new_seed())
        self._deployment = Deployment(layout, self._services, monitor)

    def settings(self, id: InstanceId) -> Mapping[str, str]:
        return self._services.instances[id].settings()

    def beside(self, id: InstanceId, command: Sequence[str]) -> Launch:
        """How to run a command as an instance runs, whether or not it does."""
        instance = self._services.instances[id]
        return instance.beside(command) if self._services.runs(id) else instance.before(command)

    def calls(self) -> list[tuple[str, str, Call]]:
        """The HTTP calls to stand-ins since the data was put in, each with caller and callee."""
        return self._links.calls()

    def link_counts(self) -> list[dict[str, Any]]:
        return self._links.counts()

    def _count_anew(self) -> None:
        self._links.begin([name for name, it in self._runtime.services.items() if it.stand_in])

    def _hold_to_limits(self, table: ProcessTable) -> None:
        logs.trim_all(self._layout.logs)
        logs.trim_all(self._layout.own_logs)
        self._services.hold_to_limits(self._use_case.spec.workspace.memory_mb, table)
        self._services.follow_processes(table)

    def _start_on_new_data(self, release: Release, new_logs: bool) -> None:
        self._count_anew()
        self._deployment.start_afresh(release, new_logs)
        self._commands.run(self._use_case.spec.data.commands, self._use_case.folder / "stack.toml")

    def _close(self) -> None:
        self._services.stop(self._runtime.services, grace=0)
        self._runtime.close()
