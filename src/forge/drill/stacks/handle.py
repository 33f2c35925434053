"""One command's hold on a use case's stack."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from forge import home
from forge.drill.stacks import closing
from forge.drill.stacks.state import StackState
from forge.errors import BadInput, CannotJudge, ForgeError
from forge.incident import preparation
from forge.incident.progress import Progress
from forge.incident.record import Record
from forge.incident.run import Run
from forge.interrupts import uninterrupted
from forge.masking import Masker
from forge.stack import dependencies, logs
from forge.stack.claims import Busy, claim, is_claimed
from forge.stack.git.repository import Repository
from forge.stack.launcher import Launcher
from forge.stack.layout import Layout
from forge.stack.monitor.prometheus import Prometheus
from forge.stack.monitor.rule_file import too_many
from forge.stack.processes import Identity
from forge.stack.runtimes.compose.project import Project
from forge.stack.runtimes.hosting import RuntimeChoice
from forge.stack.secrets import Secrets
from forge.stack.supervisor import client
from forge.stack.supervisor.server import Supervisor
from forge.timeline.events import opening
from forge.usecase.model import UseCase

DISCOVERY_SECONDS = 30


class Aborted(CannotJudge):
    """There was no incident to hand over."""


class StackDown(BadInput):
    pass


@contextmanager
def _naming_a_lost_home(layout: Layout) -> Iterator[None]:
    """Anything may break once the files are gone, and what does is not the cause."""
    folders, before = (home.home(), home.runs(), layout.folder), layout.claim.stat().st_ino
    had_runs = home.runs().exists()
    try:
        yield
    except Exception:
        if not layout.claim.exists() or layout.claim.stat().st_ino != before:
            cause = f"{folders[0]} was deleted or emptied"
        elif had_runs and not folders[1].exists():
            cause = f"{folders[1]} was deleted"
        elif shut := [it for it in folders if it.exists() and not os.access(it, os.W_OK)]:
            cause = f"{shut[0]} became read-only"
        else:
            raise
        with suppress(OSError, ForgeError):
            closing.halt(layout)
        raise CannotJudge(
            f"{cause} while Forge was working in it, so there is no result."
        ) from None


class StackHandle:
    """It outlasts a drill: a campaign, or a program, runs many on one."""

    def __init__(
        self, use_case: UseCase, layout: Layout, progress: Progress, runs: Path | None = None
    ) -> None:
        self.use_case = use_case
        self.layout = layout
        self.progress = progress
        self.repository = Repository(layout.repository)
        # A folder for its runs, in place of the home's.
        self.runs = runs
        # The run that this command last closed.
        self.closed: Run | None = None
        # A campaign's folders, which no responder may see.
        self.hidden: tuple[Path, ...] = ()
        self.hosting = RuntimeChoice()
        # The process that the stack must not outlive.
        self.owner: Identity | None = None
        # The last run's secrets, in case the supervisor that also knows them is lost.
        self.masker = Masker()
        self._installed: tuple[tuple[Launcher, str], Launcher] | None = None

    @classmethod
    @contextmanager
    def claim(
        cls,
        use_case: UseCase,
        progress: Progress,
        slot: str = "",
        runs: Path | None = None,
        wait_seconds: float = 0.3,
    ) -> Iterator["StackHandle"]:
        """`slot` names a further stack under one home, and `runs` a folder of its own for runs."""
        layout = Layout.of(use_case.location, slot)
        with claim(
            layout.claim, f"The {use_case.name} stack is busy with another command", wait_seconds
        ):
            closing.recover(layout, progress)
            stack = cls(use_case, layout, progress, runs)
            # No later command goes on with a further stack.
            stack.owner = Identity.of(os.getpid()) if slot else None
            with _naming_a_lost_home(layout):
                try:
                    yield stack
                finally:
                    stack.clean_up()
                    if supervisor := client.reach(layout):
                        with suppress(ForgeError):
                            supervisor.hold(None)

    @property
    def state(self) -> StackState:
        return StackState.read(self.layout)

    def change(self, **fields: Any) -> None:
        replace(self.state, **fields).write(self.layout)

    @property
    def supervisor(self) -> Supervisor:
        if supervisor := client.reach(self.layout):
            return supervisor
        raise client.SupervisorGone("The stack's supervisor is gone.")

    def require_supervisor(self) -> None:
        """With it go the load and the monitor, whose silence is then no news."""
        _ = self.supervisor

    @property
    def launcher(self) -> Launcher:
        return self.supervisor.status().launcher

    def launcher_at(self, commit: str | None = None) -> Launcher:
        """With the dependencies of a revision of the use case's own, by default the faulty one."""
        launcher, commit = self.launcher, commit or self.state.fault
        if not commit:
            return launcher
        if not self._installed or self._installed[0] != (launcher, commit):
            self._installed = (launcher, commit), self.install(self.repository, commit)
        return self._installed[1]

    def install(self, repository: Repository, commit: str) -> Launcher:
        return dependencies.of_author(self.launcher, repository, commit, self.progress.note)

    @property
    def prometheus(self) -> Prometheus:
        return Prometheus.local(self.launcher.addresses.prometheus)

    @property
    def run(self) -> Run:
        run = self.state.run
        assert run
        return run

    @property
    def run_seed(self) -> int:
        return opening(self.run.timeline.read()).seed or 0

    def hint(self, verb: str) -> str:
        return f"`forge {verb} {self.use_case.location.argument}`"

    def require_up(self) -> None:
        if not client.reach(self.layout):
            raise StackDown(f"The {self.use_case.name} stack is down. Run {self.hint('up')}.")
        if self.supervisor.status().stack_hash != self.use_case.stack_hash:
            raise BadInput(f"The use case has changed since it was started. Run {self.hint('up')}.")
        if flag := self.hosting.unmet_by(self.launcher):
            raise BadInput(f"The stack was started without {flag}. Give it to {self.hint('up')}.")
        self.supervisor.hold(Identity.of(os.getpid()))

    def require_confined(self, waived: bool, what: str = "An agent's code") -> None:
        """A database runs what its clients tell it to, so it must be confined too."""
        launcher = self.launcher
        preparation.require_sandbox(launcher.sandbox.name, waived, what)
        stores = [name for name, it in self.use_case.spec.services.items() if it.third_party]
        if stores and launcher.sandbox.name == "docker" and not launcher.project:
            raise BadInput(
                f"{what} needs the sandbox, but with --sandbox docker {stores[0]} runs outside it. "
                "Give --runtime compose, or use bubblewrap."
            )

    def up(
        self,
        confined: bool = True,
        load: bool = False,
        scraped: bool = True,
        seed: int | None = None,
    ) -> None:
        """Start the stack, or start it again if it has changed or lost a part.

        `seed` is the first run's, so that its data need not be made twice.
        """
        runtime = self.hosting.runtime_of(self.use_case)
        if self.hosting.sandbox and not confined:
            raise BadInput(f"Give --sandbox {self.hosting.sandbox} or --no-sandbox, not both.")
        if client.reach(self.layout) and not client.is_other_version(self.layout):
            status = self.supervisor.status()
            dead = status.lost_monitors or (status.dead_services and not self.state.run)
            unwanted = not confined and status.launcher.sandbox.name != "none"
            unwanted |= bool(self.hosting.unmet_by(status.launcher))
            if not (dead or unwanted or status.stack_hash != self.use_case.stack_hash):
                return
        # Also with no supervisor: its children outlive it, and a new start would forget them.
        if self.layout.live.exists():
            self.down()
        self.progress.phase("Start the stack")
        Secrets.of(self.use_case)
        preparation.set_up(self.use_case, self.layout, self.progress)
        sandbox = preparation.choose_sandbox(
            self.use_case, confined, self.progress, *self.hidden, kind=self.hosting.sandbox
        )
        project = Project.of(self.use_case) if runtime == "compose" else None
        try:
            supervisor = client.start(self.use_case, self.layout, sandbox, project, self.owner)
            supervisor.use_seed(seed)
            supervisor.restore()
            if scraped:
                self.await_first_scrapes()
            if load and (problem := self.supervisor.start_load(self.use_case.load)):
                raise BadInput(f"{self.use_case.load.journey}: its setup fails: {problem}")
        except BaseException:
            with uninterrupted():
                closing.discard(self.layout)
            raise

    def down(self) -> None:
        with uninterrupted():
            closing.down(self.layout, self.progress, claimed=True)

    def undo_fault(self) -> None:
        """Back to the healthy revision. Any other service that has died is left for all to see."""
        status = self.supervisor.status()
        services = self.use_case.spec.services
        others = (it for name, it in services.items() if name in status.dead_services)
        if status.faulty and all(service.from_workspace for service in others):
            self.supervisor.restore()
            if not self.state.run:
                StackState().write(self.layout)

    def abandon_run(self) -> None:
        """Close a run that was armed and never taken, to make way for another."""
        if not (run := self.state.run):
            return
        if is_claimed(self.layout.run / "shell"):
            raise Busy(f"Somebody is working on run {run.id} in {self.hint('agent')}.")
        reason = "A later command replaced this incident before a responder took it."
        closing.write_record(self.layout, ("aborted", reason), self.progress)
        StackState("regressed").write(self.layout)
        self.progress.warn(f"Run {run.id} ended as aborted. {reason}")

    @contextmanager
    def closing_on_failure(self) -> Iterator[None]:
        """Whatever goes wrong within, the run gets its record and the stack its clean-up."""
        try:
            yield
        except BaseException as error:
            arming = self.state.phase != "running" and isinstance(
                error, BadInput | KeyboardInterrupt
            )
            reason = "Interrupted." if isinstance(error, KeyboardInterrupt) else str(error)
            if (
                isinstance(error, CannotJudge)
                and not isinstance(error, client.SupervisorGone)
                and (hint := too_many(self.use_case))
            ):
                error.args = (reason := f"{reason}\n{hint}",)
            aborted = arming or isinstance(error, Aborted)
            self.close(("aborted" if aborted else "error", reason or type(error).__name__))
            raise

    @contextmanager
    def recording_failure(self) -> Iterator[None]:
        """A failure to judge that has become a run's record is that run's result, and no error."""
        self.closed = None
        try:
            yield
        except CannotJudge:
            if not self.closed:
                raise

    @property
    def record(self) -> Record:
        assert self.closed
        return self.closed.record()

    def close(self, cut: closing.Cut | None = None) -> None:
        with uninterrupted():
            run = self.state.run
            if closing.write_record(self.layout, cut, self.progress, self.masker):
                self.closed = run

    def clean_up(self) -> None:
        """Apart from `close`, so that the verdict need not wait for it, nor `down` pay for it."""
        if self.state.phase == "running" and not self.state.run:
            with uninterrupted():
                closing.clean_up(self.layout)

    def await_first_scrapes(self) -> None:
        scraped = set(self.use_case.scraped)
        prometheus, deadline = self.prometheus, time.monotonic() + DISCOVERY_SECONDS
        self.progress.waiting("Prometheus takes 5 s to find its targets")
        while True:
            targets = prometheus.targets()
            if scraped <= {it.service for it in targets if it.up} and prometheus.alertmanagers():
                return
            failing = [target for target in targets if target.scraped_at and not target.up]
            if failing:
                # Room for a first scrape that was slow, and no more for a wrong path.
                grace = max(5, 4 * self.use_case.spec.monitor.interval_seconds)
                deadline = min(deadline, time.monotonic() + grace)
            if time.monotonic() > deadline:
                break
            time.sleep(0.03)
        if not failing:
            raise CannotJudge(f"Prometheus scraped nothing within {DISCOVERY_SECONDS} s.")
        name, said = (
            failing[0].service,
            logs.tail(self.layout.logs / f"{failing[0].service}.log", 8),
        )
        raise BadInput(
            f"{self.use_case.folder / 'stack.toml'}: services.{name}.metrics: Prometheus cannot "
            f"scrape it: {failing[0].error}" + (f"\nIts log ends:\n{said}" if said else "")
        )
