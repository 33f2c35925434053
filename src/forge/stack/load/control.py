"""The supervisor's hold on the load generator."""

import json
import queue
import random
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from forge.environment import inherited
from forge.errors import BadInput, CannotJudge
from forge.stack import logs
from forge.stack.launcher import Launcher
from forge.stack.layout import Layout
from forge.stack.links.link import USERS, Call
from forge.stack.load.edge import Edge
from forge.stack.processes import Child, Launch
from forge.stack.seeds import new_seed
from forge.timeline.events import Audited, Event, Journeys, LoadStarted, SetUp
from forge.timeline.file import Timeline
from forge.timeline.terms import HIGH_RATE
from forge.usecase.placeholders import fill
from forge.usecase.schema import Load

ANSWER_SECONDS = 45
RECENT_REPORTS, RECENT_COMPLAINTS, MOST_COMPLAINTS, LONGEST_ANSWER = 900, 10, 3, 300
AUDIT_SECONDS = 120
LONGEST_FINDING = 1000


def most_connections(load: Load) -> int:
    """0 for any number. At a high rate, a generator that is behind would open one for each late
    journey, and so fall further behind. One that waits is still timed from when it was due."""
    return 0 if load.rate < HIGH_RATE else max(500, round(2 * load.rate * load.slo_seconds))


def journey_values(launcher: Launcher, layout: Layout, seed: int) -> Mapping[str, str]:
    """For the placeholders in a journey's environment."""
    own = {"data": str(layout.data), "seed": str(seed)}
    return launcher.addresses.values() | launcher.secrets.placeholders | own


def _route(complaint: Mapping[str, Any]) -> str:
    return Call(0, *complaint["request"].split(" ", 1)).route


class LoadGenerator:
    """One process for each start, so no journey's state carries over. The next waits, loaded."""

    def __init__(self, layout: Layout, launcher: Launcher, edge: Edge) -> None:
        self._layout = layout
        self._masker = launcher.secrets.masker
        self._launcher = launcher
        self._edge = edge
        self._detours = [*launcher.addresses.detours(USERS).items()]
        self._log = layout.own_logs / "load.log"
        self._timeline: Timeline | None = None
        self._answers: queue.Queue[dict[str, Any]] = queue.Queue()
        self._reader: threading.Thread | None = None
        self._child = self._spawn()
        self._patience = 0.0
        self.use_seed(new_seed())
        self.running = False
        # The latest reports, with or without a run to record them.
        self.recent: deque[Event] = deque(maxlen=RECENT_REPORTS)
        self._complaints: deque[dict[str, Any]] = deque(maxlen=RECENT_COMPLAINTS)

    @property
    def lost(self) -> bool:
        return self.running and self._child.exit_code is not None

    def use_seed(self, seed: int) -> None:
        """Each start gets journeys of its own, since the data may remember the earlier ones."""
        self._values = journey_values(self._launcher, self._layout, seed)
        self._seeds = random.Random(seed)
        # None while it is being learnt.
        self._learnt: dict[str, Any] | None = {}

    def learn(self, load: Load, url: str) -> None:
        """The answers to recorded requests, for every later start of this run."""
        self._learnt, answer = None, {}
        try:
            if not self.start(load, url, None, warm_up=True):
                answer = self._answer("learnt", ANSWER_SECONDS)
                if answer["kind"] != "learnt":
                    raise CannotJudge("The load generator was lost as it learnt the answers.")
        finally:
            self.stop()
            self._learnt = answer.get("learnt", {})

    def start(
        self,
        load: Load,
        url: str,
        timeline: Timeline | None,
        warm_up: bool = False,
        audit: Path | None = None,
    ) -> str | None:
        """Returns once the journey's `setup` has run, with what went wrong in it, if anything."""
        self.stop()
        if self._child.exit_code is not None:
            self._child.stop()
            self._child = self._spawn()
        seed = 0 if warm_up else self._seeds.getrandbits(63)
        self.recent.append(started := LoadStarted(seed=seed))
        if timeline:
            timeline.append(started)
        self._timeline, self._answers = timeline, queue.Queue()
        reports = self._child.popen.stdout, load.service
        self._reader = threading.Thread(target=self._read, args=reports)
        self._reader.start()
        self.running = True
        self._complaints.clear()
        orders = {"url": url, "journey": load.journey, "rate": load.rate, "seed": seed}
        orders |= {"timeout": load.patience_seconds, "audit": audit and str(audit)}
        orders |= {"epoch": timeline.epoch if timeline else time.time() - time.monotonic()}
        orders |= {"connections": most_connections(load), "detours": self._detours}
        orders |= {"learnt": self._learnt, "slo": load.slo_seconds}
        self._patience = load.patience_seconds
        self._tell(orders | {"env": {key: fill(it, self._values) for key, it in load.env.items()}})
        answer = self._answer(SetUp.kind, ANSWER_SECONDS)
        if answer["kind"] == SetUp.kind:
            return answer["problem"]  # type: ignore[no-any-return]
        self.stop()
        if answer["kind"] == "refused":
            raise BadInput(f"{answer['file']} cannot be used: {answer['problem']}")
        said = self._masker(logs.tail(self._log))
        raise CannotJudge(f"The load generator did not start.\n{said}")

    def complaints(self) -> list[str]:
        """The latest few, from different routes if it can. No check's words are in them."""
        masker = self._timeline.masker if self._timeline else self._masker
        latest = {it["request"]: it for it in self._complaints.copy()}.values()
        leading = [*{_route(it): it for it in latest}.values()]
        told = []
        for it in [*(it for it in latest if it not in leading), *leading][-MOST_COMPLAINTS:]:
            answer = " ".join(masker(it["answer"]).split())
            answer = answer[:LONGEST_ANSWER] + "…" * (len(answer) > LONGEST_ANSWER)
            outcome = f"{it['status'] or 'no answer'} after {it['seconds']:g} s"
            told.append(f"{masker(it['request'])[:LONGEST_ANSWER]} -> {outcome} {answer}".strip())
        return told

    def most_complained_of(self) -> str:
        routes = [*map(_route, self._complaints.copy())]
        return max(routes, key=routes.count, default="")

    def set_up_again(self) -> None:
        self._complaints.clear()
        if self.running:
            self._tell({})

    def audit(self) -> Audited:
        """Let the journeys under way end, run the audits, and stop."""
        answer = {"kind": "gone"}
        if self.running:
            self._tell({"audit_seconds": AUDIT_SECONDS})
            answer = self._answer(Audited.kind, self._patience + 2 * AUDIT_SECONDS + ANSWER_SECONDS)
        self.stop()
        if answer["kind"] != Audited.kind:
            raise CannotJudge("The load generator was lost before the audit had ended.")
        return Audited.model_validate(answer)

    def stop(self) -> None:
        if not self.running:
            return
        self.running = False
        self._child.stop()
        assert self._reader and self._child.popen.stdin
        self._reader.join()
        with suppress(OSError):
            self._child.popen.stdin.close()
        self._child = self._spawn()

    def _answer(self, kind: str, seconds: float) -> dict[str, Any]:
        with suppress(queue.Empty):
            while True:
                if (answer := self._answers.get(timeout=seconds))["kind"] in (
                    kind,
                    "refused",
                    "gone",
                ):
                    return answer
        return {"kind": "gone"}

    def _spawn(self) -> Child:
        argv = [sys.executable, "-P", "-m", "forge.stack.load.generator"]
        self._log.parent.mkdir(parents=True, exist_ok=True)
        with self._log.open("ab") as log:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
            launch = Launch(argv, inherited(), self._layout.live)
            return Child(self._layout.processes, launch, False, **pipes)

    def _tell(self, orders: dict[str, Any]) -> None:
        assert self._child.popen.stdin
        with suppress(BrokenPipeError):
            self._child.popen.stdin.write(json.dumps(orders).encode() + b"\n")
            self._child.popen.stdin.flush()

    def _read(self, reports: IO[bytes], service: str) -> None:
        with reports:
            for line in reports:
                if not line.endswith(b"\n"):
                    break
                report = json.loads(line)
                if report["kind"] == Journeys.kind:
                    ended = [(*times, self._short(problem)) for *times, problem in report["ended"]]
                    self._record(event := Journeys(**report | {"ended": ended}))
                    self._edge.count(service, event.ended)
                    self.recent.append(event)
                    continue
                if report["kind"] == "complaint":
                    self._complaints.append(report)
                    continue
                report["problem"] = self._short(report["problem"], LONGEST_FINDING)
                self._answers.put(report)
                if report["kind"] == SetUp.kind:
                    self._record(SetUp(**report))
        self._answers.put({"kind": "gone"})

    def _short(self, problem: str | None, longest: int = 160) -> str | None:
        if problem is None:
            return None
        masker = self._timeline.masker if self._timeline else self._masker
        said, _, where = masker(problem).rpartition("\n")
        return " ".join(said.split())[:longest] + where

    def _record(self, event: Event) -> None:
        # A report that cannot be written leaves a gap, which the verdict finds.
        with suppress(CannotJudge):
            if self._timeline:
                self._timeline.append(event)
