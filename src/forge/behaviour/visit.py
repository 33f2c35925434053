"""The hold on the process that visits a revision."""

import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

from forge.behaviour.exchange import READS, Exchange
from forge.environment import inherited
from forge.errors import CannotJudge
from forge.stack import logs
from forge.stack.layout import Layout
from forge.stack.processes import Child, Launch
from forge.stack.supervisor.twin import Twin

PART_SECONDS, SLOWEST_SECONDS, LOG_MB = 600, 5, 16


@dataclass(frozen=True)
class Visit:
    twin: Twin
    layout: Layout
    line: Connection
    called_off: threading.Event
    # Each part adds to them.
    exchanges: list[Exchange]

    def do(self, part: str, *arguments: Any) -> Any:
        """`part` is named in `probing.process`."""
        with suppress(OSError, EOFError):
            self.line.send((part, arguments))
            for _ in range(10 * PART_SECONDS):
                if self.called_off.is_set():
                    raise CannotJudge("The rehearsal was called off.")
                if self.line.poll(0.1):
                    result, exchanges = self.line.recv()
                    self.exchanges.extend(exchanges)
                    return result
        said = logs.tail(self.layout.own_logs / "visitor.log", 8)
        raise CannotJudge(f"The process that compares two revisions was lost.\n{said}")

    def aside(self, part: str, *arguments: Any) -> list[Exchange]:
        """A part whose answers are not compared with another revision's."""
        before = len(self.exchanges)
        self.do(part, *arguments)
        made, self.exchanges[before:] = self.exchanges[before:], []
        return made

    def slowest_write(self) -> float:
        """At a stand-in. A call is seen only once it has ended, so each wait allows for that."""
        writes = (it for *_, it in self.twin.calls() if it.status and it.method not in READS)
        return min(max((it.seconds for it in writes), default=0), SLOWEST_SECONDS)

    def logs(self) -> dict[str, str]:
        found = {}
        for path in self.layout.logs.glob("*.log"):
            with suppress(OSError), path.open(errors="replace") as log:
                found[path.name] = log.read(LOG_MB << 20)
        return found


@contextmanager
def visitor(layout: Layout) -> Iterator[Connection]:
    ours, theirs = socket.socketpair()
    with Connection(ours.detach()) as line:
        with theirs:
            module = "forge.behaviour.probing.process"
            argv = [sys.executable, "-P", "-m", module, str(theirs.fileno())]
            launch = Launch(argv, inherited() | {"PYTHONHASHSEED": "0"}, layout.live)
            registry, log = layout.run / "processes", layout.own_logs / "visitor.log"
            child = Child.logged(registry, launch, log, nice=True, pass_fds=[theirs.fileno()])
        try:
            yield line
        finally:
            child.stop()
