"""Start, reach and stop a stack's supervisor."""

import hashlib
import pickle
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from multiprocessing.connection import Client
from pathlib import Path
from typing import Any, cast

from forge import home
from forge.environment import inherited
from forge.errors import BadInput, CannotJudge, ForgeError
from forge.stack import processes
from forge.stack.install import programs
from forge.stack.layout import Layout, remove, renew
from forge.stack.monitor import rule_file
from forge.stack.processes import Child, Identity, Launch
from forge.stack.runtimes.compose import resources
from forge.stack.runtimes.compose.project import Project
from forge.stack.sandbox.policy import Sandbox
from forge.stack.secrets import Secrets
from forge.stack.supervisor.server import Supervisor
from forge.store import read_json, write_json
from forge.usecase.locate import PACKAGE
from forge.usecase.model import UseCase

# Calls that start services wait on the use case's own time limits; this only ends a hang.
SLOW_CALLS = (
    *("restore", "deploy", "roll_back", "provoke", "restart", "audit", "start_control"),
    *("restart_on", "scale", "run_commands", "start_commands", "learn_answers"),
    *("keep_data", "twin.make_data", "twin.start_on", "twin.kill_and_start"),
    *("twin.deploy", "twin.provoke", "twin.run_commands"),
)
PATIENCE_SECONDS = {**dict.fromkeys(SLOW_CALLS, 1800), "status": 15}
DEFAULT_PATIENCE_SECONDS = 60


class SupervisorGone(CannotJudge):
    pass


@cache
def _build() -> str:
    """Calls are pickled, and pickles name classes, so both ends must run the same code."""
    files = sorted(
        it for name in ("stack", "timeline", "usecase") for it in (PACKAGE / name).rglob("*.py")
    )
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]


def is_other_version(layout: Layout) -> bool:
    return layout.supervisor.exists() and read_json(layout.supervisor).get("build") != _build()


class _Remote:
    """Turns a method call into a call on the supervisor. Only this user can reach the socket."""

    def __init__(self, address: str, other_version: bool = False, part: str = "") -> None:
        self._address = address
        self._other_version = other_version
        self._part = part

    @property
    def twin(self) -> "_Remote":
        return _Remote(self._address, self._other_version, "twin.")

    @property
    def signals(self) -> "_Remote":
        return _Remote(self._address, self._other_version, "signals.")

    def __getattr__(self, method: str) -> Callable[..., Any]:
        name = self._part + method

        def call(*arguments: Any, **options: Any) -> Any:
            if self._other_version:
                raise BadInput(
                    "Another version of Forge started this stack. Run `forge down` or `forge up`."
                )
            try:
                with Client(self._address, "AF_UNIX") as connection:
                    connection.send((name, arguments, options))
                    if not connection.poll(PATIENCE_SECONDS.get(name, DEFAULT_PATIENCE_SECONDS)):
                        raise SupervisorGone("The stack's supervisor does not answer.")
                    outcome = connection.recv()
            except (OSError, EOFError):
                raise SupervisorGone("The stack's supervisor is gone.") from None
            if isinstance(outcome, ForgeError):
                raise outcome
            return outcome

        return call


def start(
    use_case: UseCase,
    layout: Layout,
    sandbox: Sandbox,
    project: Project | None,
    owner: Identity | None,
) -> Supervisor:
    """Start the supervisor and its monitor. Services wait for `restore`; all end with `owner`."""
    renew(layout.live)
    if project:
        project.resources.write(layout.docker)
    # Not under the home: a socket's path may be about a hundred bytes long.
    address = str(Path(tempfile.mkdtemp(prefix="forge-"), "socket"))
    write_json(layout.supervisor, {"socket": address, "build": _build()})
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address)
        listener.listen()
        argv = [sys.executable, "-P", "-m", "forge.stack.supervisor.daemon", str(listener.fileno())]
        env = inherited() | {**Secrets.of(use_case).by_name, "FORGE_HOME": str(home.home())}
        child = Child.logged(
            layout.processes,
            Launch(argv, env, layout.live),
            layout.own_logs / "supervisor.log",
            stdin=subprocess.PIPE,
            pass_fds=[listener.fileno()],
        )
    assert child.popen.stdin
    with suppress(BrokenPipeError), child.popen.stdin as orders:
        # Asked here, while the supervisor is busy with its imports.
        prometheus = rule_file.version(programs.PROMETHEUS.require())
        pickle.dump((use_case, layout, sandbox, project, prometheus, owner), orders)
    # A caller that lives on is left no zombie.
    threading.Thread(target=child.popen.wait, daemon=True).start()
    return cast(Supervisor, _Remote(address))


def reach(layout: Layout) -> Supervisor | None:
    """The stack's supervisor, or None where none listens."""
    if not layout.supervisor.exists():
        return None
    address = read_json(layout.supervisor)["socket"]
    with socket.socket(socket.AF_UNIX) as probe:
        if probe.connect_ex(address):
            return None
    return cast(Supervisor, _Remote(address, is_other_version(layout)))


def halt(layout: Layout) -> None:
    """Stop all that this stack started, with or without its supervisor."""
    for registry in (layout.processes, layout.twin.processes, layout.twin.run / "processes"):
        processes.stop_all(registry)


def discard(layout: Layout) -> None:
    halt(layout)
    resources.remove_all(layout.docker)
    if layout.supervisor.exists():
        address = Path(read_json(layout.supervisor)["socket"])
        with suppress(OSError):
            for name in (address.name, "router", "twin"):
                address.with_name(name).unlink(missing_ok=True)
            address.parent.rmdir()
    remove(layout.live)
