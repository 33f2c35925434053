"""A person at the desk: the shell that they work in, and the run that waits for them."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from forge.agents.access import Access
from forge.agents.desk import Desk, Shift
from forge.agents.responder import Response
from forge.agents.transcript import Transcript

A_WORKING_DAY = 12 * 3600
PROMPT = r"PS1='on-call:\w\$ '"


@dataclass(frozen=True)
class Person:
    seconds: float
    announce: Callable[[], None] = lambda: None
    access: Access = field(default_factory=Access)
    needs_sandbox: bool = False

    def describe(self) -> dict[str, Any]:
        return {"runner": "external", "agent": "person"}

    def respond(self, brief: str, desk: Desk, transcript: Transcript) -> Response:
        transcript.begin("person", brief)
        deadline = time.monotonic() + self.seconds
        if not desk.left():
            desk.prepare(brief)
            (desk.folder / "awaited").touch()
            self.announce()
        while not (submission := desk.left()):
            if time.monotonic() > deadline:
                return Response(failure=f"Nobody submitted within {self.seconds:g} s.")
            time.sleep(0.1)
        transcript.add("agent", submission.note or "Submitted.", llm_call_count=0)
        return Response(submission, tokens=0, model_calls=0)


def open_shell(desk: Desk, access: Access) -> Shift:
    """A shell on this terminal, or one that reads commands from standard input."""
    terminal = sys.stdin.isatty()
    (desk.tools.host / "bashrc").write_text(f"{PROMPT}\n")
    argv = ["bash", "--rcfile", f"{desk.seen(desk.tools)}/bashrc"] if terminal else ["bash"]
    access = replace(access, env={"TERM": os.environ.get("TERM", "dumb"), **access.env})
    confined = desk.launcher.sandbox.name != "none"
    with desk.cell(access, terminal) as cell, _terminal_restored(terminal):
        shift = desk.work(
            cell, argv, A_WORKING_DAY, linger=0.3, stdin=None, start_new_session=confined
        )
    if shift.submission:
        desk.leave(shift.submission)
    return shift


@contextmanager
def _terminal_restored(terminal: bool) -> Iterator[None]:
    """A shell that is stopped from outside leaves the terminal raw."""
    import signal
    import termios

    if not terminal:
        yield
        return
    before = termios.tcgetattr(0)
    try:
        yield
    finally:
        handler = signal.signal(signal.SIGTTOU, signal.SIG_IGN)
        if os.tcgetpgrp(0) != os.getpgrp():
            os.tcsetpgrp(0, os.getpgrp())
        termios.tcsetattr(0, termios.TCSADRAIN, before)
        signal.signal(signal.SIGTTOU, handler)
