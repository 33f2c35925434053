"""All that Forge holds of one live use case: its folders, its clone and its way to Prometheus."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from forge import home
from forge.errors import BadInput, CannotJudge
from forge.incident import preparation
from forge.incident.ci.gate import CiGate
from forge.incident.ladder.guarding import StandaloneCi
from forge.incident.ladder.learning import Case
from forge.incident.progress import Progress
from forge.masking import Masker
from forge.stack import dependencies, processes
from forge.stack.claims import claim
from forge.stack.git.repository import Repository
from forge.stack.install import debian, programs
from forge.stack.launcher import Launcher
from forge.stack.layout import Layout, remove
from forge.stack.monitor.prometheus import Send
from forge.stack.runtimes.hosting import RuntimeChoice
from forge.stack.sandbox.policy import Sandbox
from forge.stack.secrets import Secrets
from forge.usecase import placeholders
from forge.usecase.live.loading import LiveUseCase
from forge.usecase.live.schema import AUTHOR, LiveServer
from forge.usecase.locate import Location
from forge.watch.production.alertmanager import Alertmanagers
from forge.watch.production.clone import Clone
from forge.watch.production.commands import Commands
from forge.watch.production.connection import Connection
from forge.watch.production.monitor import LiveMonitor


def folder_of(location: Location) -> Path:
    return home.state() / "live" / location.key


def unset_variables(use_case: LiveUseCase) -> list[str]:
    return [name for name in _variables(use_case) if name not in os.environ]


def _variables(use_case: LiveUseCase) -> list[str]:
    return placeholders.variables(
        [*use_case.spec.live.texts, *use_case.at(use_case.location.folder).texts]
    )


class Production:
    def __init__(self, use_case: LiveUseCase) -> None:
        if unset := unset_variables(use_case):
            raise BadInput(
                f"{use_case.file} takes {', '.join(unset)} from your environment. Set it."
            )
        if not os.environ.get("FORGE_HOME") and home.home().is_relative_to(use_case.repository):
            raise BadInput(
                f"Runs, lessons and skills would go into your checkout, {home.home()}. Set "
                "FORGE_HOME to a folder for them."
            )
        self.use_case = use_case
        self.live = use_case.spec.live
        self.folder = folder_of(use_case.location)
        names = placeholders.variables(self.live.texts)
        self.secrets = Secrets({name: os.environ[name] for name in names})
        self.masker = (
            Masker.of(*(os.environ[name] for name in _variables(use_case))) | Masker.of_model_keys()
        )
        self.clone = Clone(self.folder / "clone.git", use_case.repository, self.live.credentials)
        self.connection = Connection(use_case, self.secrets, self.live.prometheus)
        named = self.live.alertmanager
        # One that Prometheus names gets no credentials.
        alertmanagers = Alertmanagers(
            self._connect(named) if named else None, lambda url: self._connect(LiveServer(url=url))
        )
        self.monitor = LiveMonitor(
            self.connection.send, self.live, alertmanagers if self.live.silences else None
        )

    def _connect(self, server: LiveServer) -> Send:
        return Connection(self.use_case, self.secrets, server).send

    def layout(self, name: str) -> Layout:
        """The scratch space of an incident, or of another piece of work."""
        return Layout(self.folder / "work" / name)

    def commands(self, layout: Layout, labels: Mapping[str, str]) -> Commands:
        folder = layout.folder / "commands"
        return Commands(self.use_case, self.secrets, self.masker, labels, folder, layout.processes)

    def deployed(self, commands: Commands) -> str:
        done = commands.ask("revision")
        if done.failure:
            raise CannotJudge(done.failure)
        if len(words := done.output.split()) != 1:
            raise CannotJudge(
                f"The revision command must print one commit or tag, and printed {len(words)} "
                f"words: {' '.join(words)[:200]}"
            )
        return self.clone.commit_of(words[0])

    def sandbox(self, wanted: bool, progress: Progress) -> Sandbox:
        if wanted and RuntimeChoice().sandbox == "docker":
            raise BadInput("Live mode confines with bubblewrap only. Unset FORGE_SANDBOX.")
        if wanted and debian.available():
            with suppress(CannotJudge):
                programs.install(programs.BUBBLEWRAP, progress.note)
        return preparation.choose_sandbox(self.use_case.at(self.folder), wanted, progress)

    def lend(self, layout: Layout) -> Repository:
        author = AUTHOR.fullmatch(self.live.author)
        assert author
        return self.clone.lend(layout.repository, (author[1], author[2]))

    def ci_at(
        self, layout: Layout, base: str, sandbox: Sandbox, progress: Progress
    ) -> StandaloneCi:
        """A repository at `base`, and CI with the environment that `base` asks for."""
        repository = self.lend(layout)
        # A git that was killed leaves its lock behind.
        for lock in (*repository.path.glob("*.lock"), *repository.path.glob("refs/heads/*.lock")):
            lock.unlink()
        repository.move_head(base)
        remove(source := layout.run / "source")
        repository.export(base, source)
        use_case = self.use_case.at(source)
        for path in use_case.spec.workspace.protected:
            if not (source / path).exists():
                raise BadInput(
                    f"{self.use_case.file}: workspace.protected: {base[:12]} has no {path}."
                )
        launcher = dependencies.install(Launcher.of(use_case, sandbox), progress.note)
        ci = CiGate(use_case.spec, launcher, repository, layout.run / "ci", layout.processes)
        return StandaloneCi(use_case, ci, layout, progress)

    @contextmanager
    def borrowed(self, name: str) -> Iterator[Layout]:
        """Scratch space for a command that may run beside `forge watch`."""
        layout = Layout(self.folder / name)
        with claim(self.folder / f"{name}.claim", f"{self.use_case.name} is busy"):
            try:
                discard(layout)
                yield layout
            finally:
                discard(layout)

    @contextmanager
    def standalone_ci(
        self, progress: Progress, confined: bool = True, case: Case | None = None
    ) -> Iterator[StandaloneCi]:
        """On a case's faulty revision, or else on the one that is deployed."""
        with self.borrowed("ci") as layout:
            if case:
                self.clone.ensure()
                case.fetch(self.clone.repository)
            labels = {self.live.service_label: next(iter(self.live.services), "")}
            base = case.faulty if case else self.deployed(self.commands(layout, labels))
            yield self.ci_at(layout, base, self.sandbox(confined, progress), progress)


def discard(layout: Layout) -> None:
    processes.stop_all(layout.processes)
    remove(layout.folder)
