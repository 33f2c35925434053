"""Start, reach and stop a stack's supervisor."""

import os
import pickle
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Client
from pathlib import Path
from typing import Any, cast

from forge import home
from forge.errors import CannotJudge, ForgeError
from forge.stack import processes
from forge.stack.layout import Layout, remove, renew
from forge.stack.processes import Child, Launch
from forge.stack.runtimes.compose import resources
from forge.stack.runtimes.compose.project import Project
from forge.stack.sandbox.policy import Sandbox
from forge.stack.supervisor.server import Supervisor
from forge.store import read_json, write_json
from forge.usecase.model import UseCase

# Calls that start services wait on the use case's own time limits; this only ends a hang.
PATIENCE_SECONDS = {"restore": 1800, "deploy": 1800, "roll_back": 1800, "status": 15}
DEFAULT_PATIENCE_SECONDS = 60


class SupervisorGone(CannotJudge):
    pass


class _Remote:
    """Turns a method call into a call on the supervisor. Only this user can reach the socket."""

    def __init__(self, address: str) -> None:
        self._address = address

    def __getattr__(self, name: str) -> Callable[..., Any]:
        def call(*arguments: Any, **options: Any) -> Any:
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
    use_case: UseCase, layout: Layout, sandbox: Sandbox, project: Project | None = None
) -> Supervisor:
    """Start the supervisor, which starts the monitor. Its services wait for `restore`."""
    renew(layout.live)
    if project:
        project.resources.write(layout.docker)
    # Not under the home: a socket's path may be about a hundred bytes long.
    address = str(Path(tempfile.mkdtemp(prefix="forge-"), "socket"))
    write_json(layout.supervisor, {"socket": address})
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address)
        listener.listen()
        argv = [sys.executable, "-P", "-m", "forge.stack.supervisor.daemon", str(listener.fileno())]
        child = Child.logged(
            layout.processes,
            Launch(argv, os.environ | {"FORGE_HOME": str(home.home())}, layout.live),
            layout.own_logs / "supervisor.log",
            stdin=subprocess.PIPE,
            pass_fds=[listener.fileno()],
        )
    assert child.popen.stdin
    with suppress(BrokenPipeError), child.popen.stdin as orders:
        pickle.dump((use_case, layout, sandbox, project), orders)
    return cast(Supervisor, _Remote(address))


def reach(layout: Layout) -> Supervisor | None:
    """The stack's supervisor, or None where none listens."""
    if not layout.supervisor.exists():
        return None
    address = read_json(layout.supervisor)["socket"]
    with socket.socket(socket.AF_UNIX) as probe:
        if probe.connect_ex(address):
            return None
    return cast(Supervisor, _Remote(address))


def halt(layout: Layout) -> None:
    """Stop all that this stack started, with or without its supervisor."""
    processes.stop_all(layout.processes)


def discard(layout: Layout) -> None:
    halt(layout)
    resources.remove_all(layout.docker)
    if layout.supervisor.exists():
        address = Path(read_json(layout.supervisor)["socket"])
        with suppress(OSError):
            address.unlink(missing_ok=True)
            address.parent.rmdir()
    remove(layout.live)
