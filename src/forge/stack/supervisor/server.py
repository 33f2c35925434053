"""The calls that a stack answers. Each puts its services, load and monitor through one step."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from forge.errors import BadInput, CannotJudge, ForgeError
from forge.masking import Masker
from forge.processes.table import ProcessTable
from forge.stack.commands import LastingCommands
from forge.stack.databases.stored import Exporters
from forge.stack.launcher import Launcher
from forge.stack.layout import Layout, require_room
from forge.stack.links.control import Spoiled
from forge.stack.load.control import LoadGenerator
from forge.stack.load.edge import Edge
from forge.stack.monitor import spans, views
from forge.stack.monitor.archive import Archive
from forge.stack.monitor.rule_file import Version
from forge.stack.monitor.servers import SET_BACK, MonitorServers
from forge.stack.ports import Ports, url
from forge.stack.processes import Identity
from forge.stack.runtimes.compose.project import Project
from forge.stack.runtimes.runtime import InstanceId, Release, WillNotStart
from forge.stack.sandbox.policy import Sandbox
from forge.stack.seeds import new_seed
from forge.stack.supervisor.hosted import Hosted, exclusive, launcher_for
from forge.stack.supervisor.recorder import Recorder
from forge.stack.supervisor.signals import Signals
from forge.stack.supervisor.twin import Twin
from forge.timeline import events as ev
from forge.timeline.events import Event
from forge.timeline.file import Timeline
from forge.usecase.model import Scenario, UseCase
from forge.usecase.placeholders import used
from forge.usecase.schema import Load

UNATTENDED_SECONDS = 30 * 60


@dataclass(frozen=True)
class StackStatus:
    launcher: Launcher
    stack_hash: str
    dead_services: list[str]
    lost_monitors: list[str]
    load_running: bool
    faulty: bool
    schemes: dict[str, str]


@contextmanager
def _even_if_down(then: Callable[[], None]) -> Iterator[None]:
    """That a service will not start may be the very fault."""
    try:
        yield
    except WillNotStart:
        then()
        raise
    then()


class Supervisor(Hosted):
    def __init__(
        self,
        use_case: UseCase,
        layout: Layout,
        sandbox: Sandbox,
        project: Project | None,
        prometheus: Version,
        sockets: Path,
    ) -> None:
        self._ports, self._sockets = Ports(), sockets
        launcher = launcher_for(use_case, sandbox, project, self._ports, sockets / "router")
        at = launcher.addresses
        self._monitor = MonitorServers(use_case, layout, at, prometheus)
        # First, because Prometheus finds its targets only five seconds after it starts.
        self._monitor.start()
        super().__init__(use_case, layout, launcher, self._monitor)
        self._twin: Twin | None = None
        self._lasting = LastingCommands()
        loads = (use_case.load, *(scenario.load for scenario in use_case.scenarios.values()))
        edge = Edge(load.service for load in loads)
        if at.edge:
            views.serve(at.edge, edge.answer)
        if at.exporter:
            views.serve(at.exporter, Exporters(use_case.spec, self._launcher.addresses).answer)
        self._load = LoadGenerator(layout, self._launcher, edge)
        # Whether nothing has touched the healthy revision since its start.
        self._pristine = self._restarting_prometheus = False
        self._recorder = Recorder()
        self._holder: Identity | None = None
        self._unattended_since = time.monotonic()
        archive = Archive(self._monitor, at.archive)
        self.signals = Signals(layout, self._links, self._monitor, archive, self._masker)
        views.serve(at.prometheus_view, views.read_only(archive.answer, views.PROMETHEUS))
        alerts = views.read_only(views.forward_to(at.alertmanager), views.ALERTMANAGER)
        views.serve(at.alertmanager_view, alerts)
        if at.spans:
            spans.receive(at.spans, lambda lines: self.signals.log(spans.SPAN_LOG, lines))
        views.serve(at.webhook, views.webhook(self._paged))
        self._links.open()

    @property
    def twin(self) -> Twin:
        if not self._twin:
            sandbox, project = self._launcher.sandbox, self._launcher.project
            project = project and replace(project, resources=project.resources.of_twin)
            own = launcher_for(
                self._use_case, sandbox, project, self._ports, self._sockets / "twin"
            )
            self._twin = Twin(self._use_case, self._layout.twin, own)
        return self._twin

    def status(self) -> StackStatus:
        return StackStatus(
            self._launcher,
            self._use_case.stack_hash,
            self._services.dead(),
            self._lost(),
            self._load.running and not self._load.lost,
            self._deployment.fault is not None,
            {name: self._use_case.spec.scheme(name) for name in self._addresses.services},
        )

    def recent_load(self) -> tuple[list[Event], float]:
        """The load generator's latest reports, and the stack's SLO."""
        return list(self._load.recent.copy()), self._use_case.spec.load.slo_seconds

    def complaints(self) -> list[str]:
        return self._load.complaints()

    def most_complained_of(self) -> str:
        return self._load.most_complained_of()

    def hold(self, holder: Identity | None) -> None:
        """The load runs for as long as its holder lives; with none, for half an hour."""
        self._holder, self._unattended_since = holder, time.monotonic()
        # Between two commands, anybody may write to it.
        self._pristine &= holder is not None

    def use_seed(self, seed: int | None) -> int:
        """For the next run. With none: the one that untouched data was made with, or a new one."""
        if seed is None:
            seed = self._commands.seed if self._pristine else new_seed()
        if seed != self._commands.seed and "seed" in used(self._use_case.spec.data.texts):
            self._pristine = False
        self._commands = replace(self._commands, seed=seed)
        self._load.use_seed(seed)
        return seed

    def hide(self, masker: Masker) -> Masker:
        """Keep a responder's secrets out of this run's logs and timeline. Returns all so far."""
        self._services.masker |= masker
        self._recorder.hide(masker)
        return self._services.masker

    @exclusive
    def restore(self, release: Release | None = None) -> None:
        """Every service on the healthy revision, or on this one, with new data and new logs."""
        self._load.stop()
        if self._pristine and not release and not self._services.dead():
            return
        self._start_afresh(release, new_logs=True)
        self._monitor.wait_ready()
        self._deployment.fault = None
        self._pristine = not release

    @exclusive
    def deploy(self, release: Release, is_fault: bool = False) -> None:
        self._pristine = False
        if is_fault:
            with _even_if_down(lambda: self._recorder.mark(ev.Regressed())):
                self._deployment.deploy(release, is_fault=True)
        else:
            self._deployment.deploy(release, is_fault=False)
            self._recorder.mark(ev.Deployed())
        self._load.set_up_again()

    def run_commands(self, commands: Sequence[Sequence[str]], file: Path) -> None:
        """A scenario's own, in the folder of the file that names them."""
        self._pristine &= not commands
        self._commands.run(commands, file)

    def start_commands(self, commands: Sequence[Sequence[str]], file: Path) -> None:
        """They may stay running, until the stack is rolled back."""
        self._lasting.start(commands, file, self._commands)

    def require_commands_sound(self) -> None:
        self._lasting.require_sound()

    def spoil_links(self, spoiled: Sequence[Spoiled], file: Path) -> None:
        """Until the stack is rolled back. `file` asks for it."""
        known = self._runtime.links() | self._addresses.entrances.keys()
        for caller, callee, _ in (it for it in spoiled if it[:2] not in known):
            raise BadInput(
                f"{file}: {caller} has no link to {callee} here. docs/links.md says which "
                "callers have one."
            )
        self._links.spoil(spoiled, self._commands.seed)

    def stall(self, id: InstanceId, seconds: float, every_seconds: float) -> None:
        """Until that instance is restarted, or the stack is rolled back."""
        self._services.stall(id, seconds, every_seconds)

    def running(self) -> tuple[Release, dict[InstanceId, bool]]:
        """What is deployed, and whether each of its instances runs."""
        return self._deployment.release, {
            id: self._services.runs(id)
            for id in self._services.instances.copy()
            if id.service not in self._runtime.jobs
        }

    @exclusive
    def restart_on(self, release: Release, names: Sequence[str] | None, number: int | None) -> None:
        self._deployment.restart_on(release, names, number)
        self._load.set_up_again()

    @exclusive
    def scale(self, name: str, count: int) -> None:
        self._deployment.scale(name, count)

    def start_clock(self) -> None:
        """In place of a deploy, where the stack is graded as it stands."""
        self._recorder.mark(ev.Deployed(restarted=False))

    @exclusive
    def provoke(self, scenario: Scenario, until: float) -> None:
        self._recorder.mark(ev.Provoking(until=until))
        self._commands.run(scenario.spec.verify.provoke, scenario.file)
        self._recorder.mark(ev.Provoked())

    @exclusive
    def restart(self) -> None:
        """Kill the workspace's services, and start them on new copies of the same release."""
        problem = None
        try:
            self._deployment.kill_and_start(lambda: self._recorder.mark(ev.Restarting()))
        except WillNotStart as error:
            require_room(self._layout.folder, "The fix would not start again")
            problem = str(error)
        self._recorder.mark(ev.Restarted(problem=problem))
        self._load.set_up_again()

    @exclusive
    def audit(self) -> None:
        """Stop the load, and run the audits in the process that ran the journeys."""
        self._recorder.mark(self._load.audit())

    @exclusive
    def start_control(self, release: Release | None, scenario: Scenario) -> None:
        """The healthy revision on new data, under load. The fault stays for `roll_back`."""
        self._start_afresh(release)
        self._commands.run(scenario.spec.data.commands, scenario.file)
        self._start_load(scenario.load, scenario.audit)

    @exclusive
    def keep_data(self) -> Path:
        self._services.save_data(self._layout.kept_data)
        return self._layout.kept_data

    @exclusive
    def roll_back(self, again: Scenario | None = None) -> None:
        """Code and data as they were when the fault went in. For `again`, under its load."""
        self._end_faults()
        if not self._deployment.fault:
            return None
        self._count_anew()
        if not again:
            # The next run's responder must not read this one's logs.
            return self._deployment.roll_back(logs_too=True)

        def regress() -> None:
            self._start_load(again.load, again.audit)
            self._recorder.mark(ev.Regressed())

        with _even_if_down(regress):
            return self._deployment.roll_back(logs_too=False)

    @exclusive
    def start_load(
        self, load: Load, audit: Path | None = None, warm_up: bool = False
    ) -> str | None:
        return self._start_load(load, audit, warm_up)

    @exclusive
    def learn_answers(self, load: Load) -> None:
        self._pristine = False
        self._load.learn(load, url(self._addresses.services[load.service]))

    def stop_twin(self) -> None:
        if self._twin:
            with suppress(CannotJudge):
                self._twin.stop()

    def restart_prometheus(self) -> None:
        self._restarting_prometheus = True
        try:
            self._monitor.restart_prometheus()
        finally:
            self._restarting_prometheus = False

    @exclusive
    def stop_load(self) -> None:
        self._load.stop()

    @exclusive
    def wipe_alertmanager(self) -> None:
        self._monitor.wipe_alertmanager()

    @exclusive
    def record(self, path: Path) -> None:
        """The steps and the load. The monitor waits for `sample`."""
        self._stop_recording()
        self._recorder.timeline = Timeline(path, self._launcher.secrets.masker)
        self._pristine = False

    @exclusive
    def sample(self) -> None:
        meters: dict[str, Callable[[], Any]] = {"usage": self._usage.read}
        # A container's CPU time looks like another program's, so a hog would seem to be starved.
        if not self._launcher.in_containers:
            meters["cpu"] = self._services.cpu.read
        self._recorder.sample(self._monitor.prometheus, self._trouble, meters)

    @exclusive
    def stop_recording(self) -> Masker:
        """Returns the run's secrets, and forgets them."""
        self._stop_recording()
        self.stop_twin()
        masker, self._services.masker = self._services.masker, Masker()
        return masker

    @exclusive
    def close(self) -> None:
        if self._twin:
            self._twin.close()
        self._close()

    def maintain(self) -> None:
        """Called every second: no load runs, and nothing grows without bound, unwatched."""
        self._hold_to_limits(table := ProcessTable())
        if self._twin:
            self._twin.maintain(table)
        # Not while a command may be putting the logs back.
        if self._load.running and not self.turn.locked():
            self.signals.publish_traffic()
        with suppress(ForgeError):
            if self._monitor.clock_went_back():
                self.restart_prometheus()
        if self._holder:
            reason = None if self._holder.process() else "The command that held the stack died."
        elif time.monotonic() - self._unattended_since > UNATTENDED_SECONDS:
            reason = f"Nobody took the incident for {UNATTENDED_SECONDS // 60} minutes."
        else:
            reason = None
        if reason and self._load.running and self.turn.acquire(blocking=False):
            try:
                self._recorder.note(ev.Unattended(reason=reason))
                self._stop_recording()
            finally:
                self.turn.release()

    def _masker(self) -> Masker:
        return self._launcher.secrets.masker | self._services.masker

    def _start_afresh(self, release: Release | None, new_logs: bool = False) -> None:
        self._pristine = False
        self._end_faults()
        self._start_on_new_data(release or self._deployment.healthy, new_logs)

    def _lost(self) -> list[str]:
        return self._monitor.lost() + ["the router"] * self._links.lost + self._runtime.lost()

    def _start_load(self, load: Load, audit: Path | None, warm_up: bool = False) -> str | None:
        self._pristine = False
        self._unattended_since = time.monotonic()
        target = url(self._addresses.services[load.service])
        return self._load.start(load, target, self._recorder.timeline, warm_up, audit)

    def _end_faults(self) -> None:
        """The load, and all of a fault that lies in neither the code nor the data."""
        self._load.stop()
        self._lasting.stop()
        self._services.end_stalls()
        with suppress(CannotJudge):
            self._links.spoil([], 0)

    def _stop_recording(self) -> None:
        self._end_faults()
        self._recorder.stop()
        self.signals.archive.tell(None)

    def _trouble(self) -> str | None:
        if self._restarting_prometheus:
            return SET_BACK
        if lost := self._lost():
            return f"{lost[0].capitalize()} is gone."
        if self._load.lost:
            return "The load generator is gone."
        # While a command is at work, services are down because it stopped them.
        return self._runtime.trouble() if self._services.dead() and not self.turn.locked() else None

    def _paged(self, alerts: list[dict[str, Any]]) -> None:
        self._recorder.paged(alerts, self._masker())
