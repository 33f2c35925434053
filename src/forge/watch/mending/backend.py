"""The user's running service, as the conductor sees it."""

import shlex
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property

from forge.agents.work_area import WorkArea
from forge.errors import CannotJudge
from forge.incident.brief import Surroundings, Trigger
from forge.incident.ci.change import Change, Protection
from forge.incident.ci.change_gate import gate_change
from forge.incident.ci.gate import CiResult
from forge.incident.ladder import guards
from forge.incident.ladder.guarding import StandaloneCi
from forge.incident.run import Run
from forge.masking import Masker
from forge.stack import processes
from forge.stack.layout import renew
from forge.stack.load.control import LoadGenerator
from forge.stack.load.edge import Edge
from forge.stack.monitor import views
from forge.stack.monitor.sampler import Sampler
from forge.stack.ports import url
from forge.stack.runtimes.runtime import WillNotStart
from forge.stack.sandbox.policy import Mount
from forge.store import write_atomic
from forge.timeline.events import Deployed, Landed, Operated, Operating, Sample, last
from forge.timeline.file import Timeline
from forge.timeline.operations import operations
from forge.watch.context import IncidentHandle
from forge.watch.incident import Pause, State
from forge.watch.mending.attempt_log import AttemptLog
from forge.watch.mending.operator import LiveOperator, values_of
from forge.watch.production.commands import Done
from forge.watch.production.monitor import AlertStatus

LOGS = "/var/log/services"
POLL_SECONDS = 0.05


class LiveBackend:
    """`view` is the port of a read-only Prometheus, which keeps the credentials from an agent."""

    def __init__(
        self, handle: IncidentHandle, run: Run, standalone: StandaloneCi, base: str, view: int
    ) -> None:
        self._handle = handle
        self._production = production = handle.watch.production
        self._run = run
        self._timeline = Timeline(run.timeline.path, production.masker)
        self._standalone = standalone
        self._base = base
        self._view = view
        self._commands = production.commands(handle.layout, handle.incident.labels)
        self._logs = Mount(handle.layout.logs, LOGS)
        self._probe: LoadGenerator | None = None
        # Nothing is provoked or killed in production.
        self.after_window = None

    @cached_property
    def area(self) -> WorkArea:
        ci, logs = self._standalone.ci, [self._logs] if self._production.live.logs else []
        live, env = self._production.live, {"PROM_URL": url(self._view)}
        if logs:
            env["LOGS_DIR"] = ci.launcher.sandbox.seen(self._logs)
        return WorkArea(
            self._handle.layout.work_area,
            ci.registry,
            ci.repository,
            self._base,
            ci.launcher,
            shown=logs,
            reaches=[self._view],
            env=env,
            operator=LiveOperator(live, self._timeline) if live.operations else None,
        )

    @property
    def surroundings(self) -> Surroundings:
        area, use_case = self.area, self._standalone.use_case
        places = {"Prometheus, read-only ($PROM_URL)": url(self._view)}
        if area.shown:
            places["the service's recent logs ($LOGS_DIR)"] = area.seen(self._logs)
        protection = Protection.of(use_case)
        manual = area.operator.manual if area.operator else ""
        return Surroundings(
            area.seen(area.workspace), places, use_case.spec.ci.commands, protection, manual
        )

    def page(self) -> Trigger:
        """After a rollback, or where the alert has dipped, the incident waits for it to fire."""
        handle = self._handle
        if handle.incident.state != State.WORKING or self.alert().status != "firing":
            raise Pause(State.QUEUED)
        handle.stop_if_asked()
        self.area.clear()
        if self._production.live.logs:
            done = self._commands.ask("logs")
            write_atomic(renew(self._logs.host) / "service.log", done.output)
            self._keep(done)
            if done.failure:
                handle.warn(done.failure)
        assert handle.incident.trigger
        return handle.incident.trigger

    def hide(self, masker: Masker) -> Masker:
        return self._production.masker

    def gate(self, change: Change) -> CiResult:
        standalone, log = self._standalone, self._run.folder / "logs/ci.log"
        self._handle.stop_if_asked()
        shipped, cache = guards.shipped(standalone.use_case), self._handle.layout.passing_tests
        result = gate_change(standalone.ci, self._base, change, shipped, log, cache)
        self._handle.stop_if_asked()
        return result

    def unreadable_guards(self) -> list[str]:
        guards.shipped(self._standalone.use_case, problems := list[str]())
        return problems

    def alert(self) -> AlertStatus:
        return self._production.monitor.view().of(self._handle.incident, self._production.live)

    def deployed(self) -> str:
        return self._production.deployed(self._commands)

    @property
    def deploy_began(self) -> bool:
        return self._commands.began("deploy", self._number)

    @property
    def began(self) -> bool:
        """Whether anything of this attempt has gone out."""
        return self.deploy_began or bool(AttemptLog.of(self._run).latest(Operating))

    def as_it_stands(self, change: Change) -> str | None:
        unchanged = change.deployed == self.area.repository.tree_of(self._base)
        return change.deployed if unchanged and AttemptLog.of(self._run).requested else None

    def propose(self, commit: str, report: str) -> str | None:
        """What went wrong, if anything."""
        write_atomic(file := self._run.folder / "proposal.md", report)
        done = self._once("propose", commit, self._base, report=str(file))
        return "The propose command was cut short." if done.outcome is None else done.failure

    def deploy(self, commit: str) -> None:
        clone = self._production.clone
        if not AttemptLog.of(self._run).latest(Landed):
            self._operate()
            if failure := self._once("deploy", commit, self._base).failure:
                raise WillNotStart(failure)
            try:
                landed = self._await(lambda it: it != self._base and clone.holds(it, commit))
            except CannotJudge as error:
                raise WillNotStart(f"The fix never came to be deployed. {error}") from None
            self._run.timeline.append(Landed(revision=landed))
        self._verify()

    def start_clock(self) -> None:
        if not AttemptLog.of(self._run).latest(Landed):
            self._operate()
            # An operation may put another revision in place.
            self._run.timeline.append(Landed(revision=self._await(lambda _: True)))
        self._verify(restarted=False)

    def _operate(self) -> None:
        """Each runs at most once, however often Forge is killed. One that fails ends the rest."""
        log = AttemptLog.of(self._run)
        ended = [it.ended for it in operations(log.attempts[-1])]
        for number, command in enumerate(log.requested):
            if number == len(ended):
                ended.append(self._run_operation(number + 1, command))
            if not ended[number].ok:
                raise WillNotStart(f"`ops {command}` failed. {ended[number].detail}")

    def _run_operation(self, number: int, command: str) -> Operated:
        words = shlex.split(command)
        values, place = values_of(self._production.live, words), f"{self._number}-{number}"
        self._timeline.append(Operating(command=command))
        done = self._commands.once(f"operations.{words[0]}", place, values)
        with suppress(CannotJudge):
            self._keep(done, f"-{place}")
        ended = Operated(ok=not done.failure, detail=done.failure or done.output.strip()[-2000:])
        self._timeline.append(ended)
        return ended

    def _verify(self, restarted: bool = True) -> None:
        self._run.timeline.append(Deployed(restarted=restarted))
        self._handle.change(state=State.VERIFYING)
        if self._probe:
            self._probe.set_up_again()

    def require_undisturbed(self, commit: str) -> None:
        """Somebody else's deploy is not Forge's to take credit for, nor to undo."""
        landed = AttemptLog.of(self._run).latest(Landed)
        try:
            now = self.deployed()
        except CannotJudge:
            # A bad fix may have taken down the very thing that names the revision.
            return
        if now not in (commit, landed and landed.revision, self._base) and (
            landed or not self._production.clone.holds(now, commit)
        ):
            raise CannotJudge(
                f"Somebody else deployed {now[:12]} while the fix {commit[:12]} was being tried. "
                "Forge has left that in place, and cannot say whether the fix works."
            )

    def roll_back(self, commit: str) -> None:
        try:
            # The deploy has begun, so this only waits, in case a killed Forge left it running.
            self._once("deploy", commit, self._base)
            if failure := self._once("rollback", self._base, commit).failure:
                raise CannotJudge(failure)
            self._await(lambda now: self._production.clone.same_code(now, self._base))
        except (CannotJudge, OSError) as error:
            raise CannotJudge(
                f"The rollback failed, so the fix {commit[:12]} may still be deployed. Put "
                f"{self._base[:12]} back yourself. {error}"
            ) from None

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Prometheus and the probe write to the timeline. It begins once Prometheus has."""
        production, timeline = (
            self._production,
            Timeline(self._run.timeline.path, self._production.masker),
        )
        terms, before = timeline.opening().terms, len(timeline.read())
        with ExitStack() as stack:
            stack.callback(Sampler(production.monitor.about(terms.alert), timeline).stop)
            deadline = time.monotonic() + production.live.confirm_fire_timeout_seconds
            while not last(timeline.read()[before:], Sample):
                if time.monotonic() > deadline + terms.interval_seconds:
                    said = getattr(timeline.read()[-1], "reason", "")
                    raise CannotJudge(f"Prometheus gives nothing to judge a fix by. {said}".strip())
                time.sleep(POLL_SECONDS)
            if terms.rate:
                self._start_probe(stack, timeline)
            yield

    def _start_probe(self, stack: ExitStack, timeline: Timeline) -> None:
        layout, load, live = (
            self._handle.layout,
            self._production.use_case.probe,
            self._production.live,
        )
        if not (load and live.load):
            raise CannotJudge("This run is judged by the probe, which has since been turned off.")
        self._probe = LoadGenerator(layout, self.area.launcher, Edge(()))
        stack.callback(processes.stop_all, layout.processes)
        stack.callback(self._probe.stop)
        # Its setup may well fail now, in the middle of the outage. It runs again after the deploy.
        self._probe.start(load, f"{live.load.url}/", timeline)

    @property
    def _number(self) -> int:
        return len(AttemptLog.of(self._run).attempts)

    def _once(self, name: str, commit: str, replaces: str, **more: str) -> Done:
        incident, number = self._handle.incident, self._number
        checkout = self._handle.layout.folder / "checkouts" / f"{name}-{number}"
        assert incident.branch
        wanted = any("{checkout}" in word for word in self._production.live.commands[name])
        if wanted and not self._commands.began(name, number):
            self._production.clone.check_out(incident.branch, commit, checkout)
        values = {"commit": commit, "replaces": replaces, "checkout": str(checkout), **more}
        values |= {"branch": incident.branch, "incident": incident.id}
        done = self._commands.once(name, number, values)
        with suppress(CannotJudge):
            self._keep(done, f"-{number}")
        return done

    def _keep(self, done: Done, suffix: str = "") -> None:
        write_atomic(self._run.folder / "logs" / f"{done.name}{suffix}.log", done.output)

    def _await(self, wanted: Callable[[str], bool]) -> str:
        """A deploy may only ask for the change, and leave it to something else to make."""
        live = self._production.live
        deadline = time.monotonic() + live.max_clear_seconds
        while True:
            try:
                if wanted(now := self.deployed()):
                    return now
                said = f"the revision command gives {now[:12]}."
            except CannotJudge as error:
                said = f"the revision is unknown. {error}"
            if time.monotonic() > deadline:
                raise CannotJudge(f"After {live.max_clear_seconds:g} s, {said}")
            time.sleep(min(live.interval_seconds, 5))


@contextmanager
def prometheus_view(handle: IncidentHandle) -> Iterator[int]:
    answer = views.read_only(handle.watch.production.connection.request, views.PROMETHEUS)
    server = views.serve(0, answer)

    def close() -> None:
        server.shutdown()
        server.server_close()

    try:
        yield server.server_port
    finally:
        # Shutting down takes up to half a second, which the incident need not wait for.
        threading.Thread(target=close, daemon=True).start()
