"""The supervisor's process: it answers calls on a private socket until its stack is removed."""

import gc
import os
import pickle
import shutil
import sys
import threading
import time
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection
from operator import attrgetter
from pathlib import Path
from socket import socket
from typing import TYPE_CHECKING

from forge.errors import CannotJudge, ForgeError
from forge.processes.table import TAG
from forge.stack.processes import Identity, stop_all

if TYPE_CHECKING:
    from forge.stack.supervisor.server import Supervisor


def answer(supervisor: "Supervisor | ForgeError", connection: Connection) -> None:
    with connection, suppress(EOFError, OSError):
        name, arguments, options = connection.recv()
        try:
            if isinstance(supervisor, ForgeError):
                raise supervisor
            outcome = attrgetter(name)(supervisor)(*arguments, **options)
        except ForgeError as error:
            outcome = error
        except Exception as error:
            traceback.print_exc()
            outcome = CannotJudge(f"The supervisor failed: {type(error).__name__}: {error}")
        connection.send(outcome)


def listen(supervisor: "Supervisor | ForgeError", listener: socket) -> None:
    while True:
        connection = Connection(listener.accept()[0].detach())
        threading.Thread(target=answer, args=(supervisor, connection), daemon=True).start()


def main() -> None:
    # Before the imports, which make many objects and no garbage.
    gc.set_threshold(50_000)
    from forge.stack.supervisor.server import Supervisor

    listener = socket(fileno=int(sys.argv[1]))
    use_case, layout, sandbox, project, prometheus, owner = pickle.load(sys.stdin.buffer)
    sockets = Path(listener.getsockname()).parent
    supervisor: Supervisor | ForgeError
    try:
        supervisor = Supervisor(use_case, layout, sandbox, project, prometheus, sockets)
    except ForgeError as error:
        supervisor = error
    threading.Thread(target=listen, args=(supervisor, listener), daemon=True).start()
    try:
        while layout.supervisor.exists() and (not owner or owner.process()):
            if isinstance(supervisor, Supervisor):
                supervisor.maintain()
            time.sleep(1)
    except Exception:
        traceback.print_exc()
    # With its home or its owner gone, or after a crash, nothing else may stop these processes.
    stop_all(layout.run / "processes")
    if isinstance(supervisor, Supervisor):
        with suppress(ForgeError):
            supervisor.close()
    Identity.of(os.getpid(), os.environ[TAG]).stop()
    shutil.rmtree(sockets, ignore_errors=True)
    os._exit(0)


if __name__ == "__main__":
    main()
