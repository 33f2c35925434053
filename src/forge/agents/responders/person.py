"""A person as the responder: the shell that they work in, and the run that waits for them."""

import math
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from forge.agents.access import Access
from forge.agents.responder import Response
from forge.agents.transcripts.transcript import Transcript
from forge.agents.work_area import BY_A_PERSON, CommandEnd, WorkArea
from forge.model import Usage
from forge.processes.awake import awake
from forge.stack.processes import Child

A_WORKING_DAY = 12 * 3600
PROMPT = r"PS1='on-call:\w\$ '"


@dataclass(frozen=True)
class Person:
    seconds: float
    # It is given the time limit, in words.
    announce: Callable[[str], None] = lambda _: None
    # Raises once there is nothing left to fix.
    check: Callable[[], None] = lambda: None
    access: Access = field(default_factory=Access)
    needs_sandbox: bool = False

    def describe(self) -> dict[str, Any]:
        return {"runner": "external", "agent": "person"}

    def respond(self, brief: str, area: WorkArea, transcript: Transcript) -> Response:
        limit = f"{self.seconds / 60:g} minutes" if self.seconds >= 120 else f"{self.seconds:g} s"
        transcript.begin("person", brief := f"{brief}\nYou have {limit} to submit.\n")
        deadline = awake() + self.seconds
        if not area.left():
            area.prepare(brief)
            (area.folder / "awaited").touch()
            self.announce(limit)
        while not (submission := area.left()):
            self.check()
            if awake() > deadline:
                return Response(failure=f"Nobody submitted within {self.seconds:g} s.")
            time.sleep(0.1)
        transcript.add("agent", submission.note or "Submitted.", llm_call_count=0)
        return Response(submission, usage=Usage(), model_calls=0)


def open_shell(area: WorkArea, access: Access) -> CommandEnd:
    """A shell on this terminal, or one that reads commands from standard input."""
    terminal = sys.stdin.isatty()
    (area.tools.host / "bashrc").write_text(f"{PROMPT}\n")
    argv = ["bash", "--rcfile", f"{area.seen(area.tools)}/bashrc"] if terminal else ["bash"]
    access = replace(access, env={"TERM": os.environ.get("TERM", "dumb"), **access.env})
    confined = area.launcher.sandbox.name != "none"
    (mark := area.folder / BY_A_PERSON).touch()

    def check(child: Child) -> str | None:
        return child.over_limits(math.inf) if mark.exists() else "ended with the attempt"

    with area.policy(access, terminal) as policy, _terminal_restored(terminal):
        # On top of what is there, so that a shell that was stopped for it can be opened again.
        policy = replace(policy, disk_mb=policy.disk_mb + policy.disk.held() // 1024)
        ended = area.work(
            policy, argv, A_WORKING_DAY, check, 0.3, stdin=None, start_new_session=confined
        )
    if made := ended.submission:
        area.leave(replace(made, note=access.masker(made.note), rca=access.masker(made.rca)))
    return ended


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
