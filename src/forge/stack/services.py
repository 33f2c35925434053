"""A stack's services, run as processes."""

import os
import threading
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

from forge.errors import BadInput, CannotJudge
from forge.stack import http, logs
from forge.stack.bridge import NO_SANDBOX
from forge.stack.launcher import Launcher
from forge.stack.layout import Layout, copy, remove
from forge.stack.processes import GRACE_SECONDS, Child
from forge.stack.repository import Repository
from forge.stack.sandbox import Cell
from forge.usecase.model import UseCase

PREPARE_SECONDS = 300


class WillNotStart(BadInput):
    """A service's own failure: its author's to mend before a run, a responder's during one."""


@dataclass(frozen=True)
class Release:
    """A commit, and the settings that a scenario lays over stack.toml's, by service."""

    repository: Repository
    commit: str
    env: Mapping[str, Mapping[str, str]] = field(default_factory=dict)


class Services:
    def __init__(
        self, use_case: UseCase, layout: Layout, launcher: Launcher, give_up: threading.Event
    ) -> None:
        self._use_case = use_case
        self._specs = use_case.spec.services
        self._layout = layout
        self._launcher = launcher
        self._give_up = give_up
        self._running: dict[str, tuple[Child, Path]] = {}
        self._watched: dict[str, Child] = {}

    def dead(self) -> list[str]:
        running = dict(self._running)
        return [
            name
            for name in self._specs
            if name not in running or running[name][0].exit_code is not None
        ]

    def stop(self, names: Collection[str], grace: float = GRACE_SECONDS) -> None:
        for name in reversed(self._specs):
            if name in names and name in self._running:
                child, folder = self._running.pop(name)
                child.stop(grace)
                remove(folder)

    def start(self, names: Collection[str], release: Release) -> None:
        """Start what the workspace's services depend on first, and each wave side by side."""
        for from_workspace in (False, True):
            wave = [name for name in names if self._specs[name].from_workspace == from_workspace]
            with ThreadPoolExecutor() as pool:
                starts = [pool.submit(self._start, name, release) for name in wave]
            for start in starts:
                start.result()

    def limit_memory(self) -> None:
        for name, child in list(self._watched.items()):
            if reason := child.over_memory(self._use_case.spec.workspace.memory_mb):
                child.stop()
                with (self._layout.logs / f"{name}.log").open("a") as log:
                    log.write(f"Killed: {name} {reason}.\n")

    def save_data(self) -> None:
        with ExitStack() as stack:
            for child, _ in self._running.values():
                stack.enter_context(child.identity.paused())
            copy(self._layout.data, self._layout.snapshot)

    def _start(self, name: str, release: Release) -> None:
        spec = self._specs[name]
        folder = self._layout.releases / os.urandom(4).hex()
        if spec.source is None:
            release.repository.export(release.commit, folder / "app")
        else:
            copy(self._use_case.folder / spec.source, folder / "app")
        addresses = self._launcher.addresses
        cell = Cell(
            folder / "app",
            folder,
            reaches=[port for other, port in addresses.services.items() if other != name],
            env={**spec.env, **release.env.get(name, {})},
        )
        log = self._layout.logs / f"{name}.log"
        since = log.stat().st_size if log.exists() else 0
        try:
            for command in spec.prepare:
                self._prepare(name, self._spawn(name, command, cell, log))
            listens = sorted({addresses.services[name], addresses.metrics[name]})
            child = self._spawn(name, spec.command, replace(cell, listens=listens), log)
            self._running[name] = child, folder
            self._await_ready(name, child)
        except (WillNotStart, CannotJudge) as error:
            said = logs.tail(log, since=since)
            ending = f"Its log ends:\n{said}" if said else "It logged nothing."
            raise type(error)(f"{name} did not start: {error}. {ending}") from None

    def _spawn(self, name: str, command: Sequence[str], cell: Cell, log: Path) -> Child:
        confined = self._specs[name].from_workspace
        launcher = self._launcher if confined else self._launcher.unconfined()
        launch = launcher.launch(command, cell, self._layout.data, name)
        child = Child.logged(self._layout.processes, launch, log, nice=True)
        if confined:
            self._watched[name] = child
        return child

    def _prepare(self, name: str, child: Child) -> None:
        try:
            if not self._wait(lambda: child.exit_code is not None, PREPARE_SECONDS):
                raise WillNotStart(f"a prepare command ran for over {PREPARE_SECONDS} s")
        finally:
            child.stop()
        if child.exit_code:
            raise self._exited(name, "a prepare command", child)

    def _await_ready(self, name: str, child: Child) -> None:
        spec, port = self._specs[name], self._launcher.addresses.services[name]
        last = "no answer"

        def settled() -> bool:
            nonlocal last
            if child.exit_code is not None:
                raise self._exited(name, "it", child)
            try:
                status = http.request(port, spec.ready).status
            except OSError as error:
                last = str(error.strerror or error).lower()
                return False
            last = f"status {status}"
            return 200 <= status < 300

        if not self._wait(settled, spec.ready_timeout_seconds):
            raise WillNotStart(
                f"{spec.ready} on port {port} was not ready within "
                f"{spec.ready_timeout_seconds:g} s ({last})"
            )

    def _exited(self, name: str, what: str, child: Child) -> Exception:
        confined = self._specs[name].from_workspace and self._launcher.sandbox.name != "none"
        if confined and child.exit_code == NO_SANDBOX:
            return CannotJudge("its sandbox could not be built")
        return WillNotStart(f"{what} exited with code {child.exit_code}")

    def _wait(self, done: Callable[[], bool], seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while not done():
            if self._give_up.wait(0.01):
                raise CannotJudge("a later command took over")
            if time.monotonic() > deadline:
                return False
        return True
