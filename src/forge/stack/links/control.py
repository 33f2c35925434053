"""The supervisor's hold on its stack's links."""

import json
import socket
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from forge.environment import inherited
from forge.errors import CannotJudge
from forge.stack.addresses import Addresses
from forge.stack.layout import Layout
from forge.stack.links import messages
from forge.stack.links.link import Call, Spoiling
from forge.stack.processes import Child, Launch
from forge.stack.runtimes.runtime import InstanceId

Spoiled = tuple[str, str, Spoiling]


class Links:
    """`at.router` is where its router is to listen."""

    def __init__(self, layout: Layout, at: Addresses) -> None:
        assert at.router
        self._at, self._address = at, at.router
        self._serving: set[InstanceId] = set()
        self._lock = threading.Lock()
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(at.router)
            listener.listen(messages.BACKLOG)
            argv = [sys.executable, "-P", "-m", "forge.stack.links.daemon", str(listener.fileno())]
            launch = Launch([*argv, json.dumps(at.services)], inherited(), layout.live)
            log = layout.own_logs / "router.log"
            self.router = Child.logged(layout.processes, launch, log, pass_fds=[listener.fileno()])

    @property
    def lost(self) -> bool:
        return self.router.exit_code is not None

    def open(self) -> None:
        """The entrances on this machine's loopback. It waits for the router to be up."""
        at = self._at
        self._call("open", [(it, by, at.services[to]) for (by, to), it in at.entrances.items()])

    def route(self, instance: InstanceId, serving: bool) -> None:
        """For a service that may have several instances. Returns once new connections follow."""
        if (name := instance.service) not in self._at.instances:
            return
        with self._lock, suppress(*[] if serving else [CannotJudge]):
            self._serving = self._serving | {instance} if serving else self._serving - {instance}
            own = (it.number for it in sorted(self._serving) if it.service == name)
            behind = [self._at.instances[name][number - 1][0] for number in own]
            self._call("balance", self._at.services[name], behind)

    def spoil(self, spoiled: Sequence[Spoiled], seed: int) -> None:
        """Every other link is mended."""
        self._call("spoil", [(caller, callee, asdict(it)) for caller, callee, it in spoiled], seed)

    def begin(self, recorded: Sequence[str] = ()) -> None:
        """Count from nothing, and keep each HTTP call to these callees."""
        self._call("begin", recorded)

    def counts(self) -> list[dict[str, Any]]:
        return list(self._call("counts"))

    def calls(self) -> list[tuple[str, str, Call]]:
        """What was recorded, each with its caller and callee, the oldest first."""
        found = [(caller, callee, Call(**it)) for caller, callee, it in self._call("calls")]
        return sorted(found, key=lambda it: it[2].began)

    def unlogged(self) -> list[list[Any]]:
        """The latest HTTP calls since this was last asked, for the access log."""
        return list(self._call("unlogged"))

    def _call(self, name: str, *arguments: Any) -> Any:
        try:
            answer, connection = messages.call(self._address, name, *arguments)
        except ConnectionError as error:
            raise CannotJudge(str(error)) from None
        connection.close()
        return answer
