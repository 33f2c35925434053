"""The Python API. It prints nothing, handles no signal, and raises only ForgeError."""

import os
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any, Self, TypedDict, Unpack

from forge import home
from forge.agents.choice import ResponderChoice
from forge.agents.outbox import MAX_TEXT_BYTES
from forge.agents.responder import Response
from forge.agents.shell import SECONDS, RawResult, Shell, ShellResult, for_a_model, with_ending
from forge.agents.submission import Submission
from forge.agents.work_area import checked_places
from forge.drill import lifecycle
from forge.drill.advice import Advice
from forge.drill.backend import ADDRESS, DrillBackend
from forge.drill.drill import Drill
from forge.drill.stacks.closing import SLOT
from forge.drill.stacks.handle import StackHandle
from forge.drill.steps.prepare import check_inputs
from forge.drill.steps.respond import take
from forge.errors import BadInput, CannotJudge
from forge.faults.injection import load_use_case
from forge.incident.conductor import Conductor
from forge.incident.ladder.rungs import REASONING
from forge.incident.progress import Progress
from forge.incident.record import Record
from forge.incident.run import Run
from forge.stack import seeds
from forge.stack.claims import Busy
from forge.stack.runtimes.hosting import RuntimeChoice
from forge.usecase.messages import require_known

AnyPath = str | os.PathLike[str]


class AccessOptions(TypedDict, total=False):
    """What a responder gets in its sandbox, the soak and advice, as the flags of those names."""

    mount: Iterable[AnyPath]
    env: Mapping[str, str]
    pass_env: Iterable[str]
    allow_host: Iterable[str]
    max_memory_mb: float | None
    soak: float | None
    advice: bool
    executor_cmd: str | None
    executor_model: str | None


class ResponderOptions(AccessOptions, total=False):
    runner: str | None
    patch: AnyPath | None
    agent: str | None
    agent_cmd: str | None
    model: str | None
    attempts: int | None
    agent_timeout: float | None
    max_steps: int | None
    max_tokens: int | None


def run_drill(
    use_case: AnyPath,
    scenario: str | None = None,
    *,
    seed: int | None = None,
    runtime: str | None = None,
    sandbox: str | None = None,
    no_sandbox: bool = False,
    **responder: Unpack[ResponderOptions],
) -> Record:
    """One whole drill, as `forge e2e` runs it. With no responder, it submits the reference fix."""
    choice = _choice(responder, ResponderOptions, no_sandbox)
    stack = Stack(use_case, runtime=runtime, sandbox=sandbox)
    with _explained(), stack._claim() as handle:
        return lifecycle.run_cold(Drill(handle, scenario, choice, seed=seeds.checked(seed)))


def verify_run(run: AnyPath) -> Record:
    """Grade a run again, by its folder or its id. Raises CannotJudge if its record disagrees."""
    with _explained():
        return Run.find(home.runs(), os.fspath(run)).verify()


class Stack:
    """A use case's services and monitor, kept up for one incident after another."""

    def __init__(
        self,
        use_case: AnyPath,
        *,
        runtime: str | None = None,
        sandbox: str | None = None,
        no_sandbox: bool = False,
    ) -> None:
        with _explained():
            self._use_case = load_use_case(os.fspath(use_case))
        usual = RuntimeChoice()
        self._hosting = RuntimeChoice(runtime or usual.runtime, sandbox or usual.sandbox)
        self._no_sandbox = no_sandbox
        self._handle: StackHandle | None = None
        self._held = ExitStack()
        self._busy = threading.Lock()

    @property
    def scenarios(self) -> list[str]:
        return list(self._use_case.scenarios)

    @property
    def last_record(self) -> Record | None:
        """Of the latest run, even one that ended before there was an incident to give."""
        with _explained():
            return self._handle.record if self._handle and self._handle.closed else None

    def __enter__(self) -> Self:
        if self._handle:
            raise BadInput("This Stack is already up. For a second one, make another Stack.")
        with _explained(), ExitStack() as held:
            handle = held.enter_context(self._claim())
            held.callback(handle.down)
            handle.up(confined=not self._no_sandbox)
            self._handle, self._held = handle, held.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._handle = None
        with _explained():
            self._held.close()

    def run(
        self,
        scenario: str | None = None,
        *,
        seed: int | None = None,
        **responder: Unpack[ResponderOptions],
    ) -> Record:
        """`run_drill`, on this stack."""
        choice = _choice(responder, ResponderOptions, self._no_sandbox)
        with self._turn(scenario, choice, seed) as drill, _explained():
            check_inputs(drill)
            return lifecycle.run(drill)

    @contextmanager
    def incident(
        self,
        scenario: str | None = None,
        *,
        agent: str = "program",
        seed: int | None = None,
        **access: Unpack[AccessOptions],
    ) -> Iterator["Incident"]:
        """An incident that is armed and firing. `agent` is the responder's name in the record."""
        choice = _choice({"runner": "external", **access}, AccessOptions, self._no_sandbox)
        with self._turn(scenario, choice, seed) as drill, ExitStack() as run:
            with _explained():
                drill.stack.require_confined(self._no_sandbox)
                for it in filter(None, [choice, choice.executor]):
                    it.access.check(drill.stack.launcher.sandbox.hidden)
                lifecycle.begin(drill, lifecycle.ARMING)
                # The program itself takes the step of responding.
                run.callback(drill.stack.close)
                run.enter_context(drill.stack.closing_on_failure())
                described = {"runner": "python", "agent": agent} | choice.describe_advice()
                conductor = take(drill, backend := DrillBackend(drill), described)
                advice = Advice(drill, backend) if choice.advice else None
                incident = Incident(drill.stack, conductor, run, agent, choice, advice)
            yield incident
            if not incident._ended:
                incident._end(incident._shell.submission)

    @contextmanager
    def _claim(self) -> Iterator[StackHandle]:
        """The first of this home's stacks for programs that nobody holds."""
        with ExitStack() as held:
            for number in count(1):
                with suppress(Busy):
                    slot = f"{SLOT}python{number}"
                    handle = held.enter_context(
                        StackHandle.claim(self._use_case, Progress(), slot, wait_seconds=0)
                    )
                    break
            handle.hosting = self._hosting
            # One that a killed program left is about to stop by itself.
            handle.down()
            yield handle

    @contextmanager
    def _turn(
        self, scenario: str | None, choice: ResponderChoice, seed: int | None
    ) -> Iterator[Drill]:
        if not (handle := self._handle):
            raise BadInput("This Stack is not up. Use it as `with Stack(...) as stack:`.")
        if not self._busy.acquire(blocking=False):
            raise BadInput("This Stack already has an incident. Open another Stack for a second.")
        try:
            drill, handle.closed = Drill(handle, scenario, choice, seed=seeds.checked(seed)), None
            with _explained():
                handle.up(confined=not self._no_sandbox)
            yield drill
        finally:
            self._busy.release()


class Incident:
    """One attempt at a firing alert. `Stack.incident` makes it."""

    def __init__(
        self,
        handle: StackHandle,
        conductor: Conductor,
        run: ExitStack,
        agent: str,
        choice: ResponderChoice,
        advice: Advice | None,
    ) -> None:
        self._handle, self._conductor, self._run, self._advice = handle, conductor, run, advice
        self._ended, self._calls, self._lock = False, count(1), threading.RLock()
        area = run.enter_context(advice.read_only_area()) if advice else conductor.backend.area
        access = choice.access
        self.brief: str = conductor.hand_over(agent, access, REASONING)
        conductor.transcript.begin(agent, self.brief)
        area.prepare(self.brief)
        self._shell = Shell(area, run.enter_context(area.policy(access)), choice.limits)
        run.callback(setattr, self, "_ended", True)

    @property
    def record(self) -> Record:
        """The record, once the incident has ended in any way."""
        with _explained():
            return self._conductor.run.record()

    @property
    def addresses(self) -> dict[str, str]:
        """Each service's host and port, by the variable that holds them in the shell."""
        return {
            name: it
            for name, it in (self._shell.area.env or {}).items()
            if name.startswith(ADDRESS)
        }

    @property
    def submitted(self) -> bool:
        """Whether `submit` has been run in the shell."""
        return bool(self._shell.submission)

    def shell(
        self, command: str, timeout: float = SECONDS, *, stop: threading.Event | None = None
    ) -> ShellResult:
        """Run bash in the workspace. Files stay for the next call, and processes do not.

        Another thread can end the call early, by setting `stop`.
        """
        return self._call(command, timeout, stop).result

    def _call(
        self,
        command: str,
        timeout: float,
        stop: threading.Event | None,
        input: bytes = b"",
        apart: bool = False,
        tool: tuple[str, Mapping[str, Any]] | None = None,
    ) -> RawResult:
        """`tool` is what a model called, and with what, where it is shown the output cut short."""
        if not timeout > 0:
            raise BadInput("timeout must be more than 0 seconds.")
        with self._open():
            if self._shell.submission:
                return RawResult(1, b"", b"", "was not run: the workspace has been submitted", True)
            done = self._shell.run(command, timeout, stop, input, apart)
            seen = for_a_model(done.result) if tool else with_ending(done.result)
            self._note(*(tool or ("shell", {"command": command})), seen)
            return done

    def _note(self, tool: str, given: Mapping[str, Any], seen: str) -> None:
        self._conductor.transcript.add_call(f"call-{next(self._calls)}", tool, given, seen)

    def submit(
        self,
        note: str = "",
        rca: str = "",
        *,
        cause: str | None = None,
        where: Iterable[str] = (),
        escalate: bool = False,
        false_alarm: bool = False,
    ) -> Record:
        """End the attempt as the `submit` command does, and wait for the verdict."""
        with self._open():
            cause = self._shell.area.checked_cause(cause)
            where = checked_places([where] if isinstance(where, str) else where)
            made = self._shell.submission or self._shell.area.freeze("", "")
            note, rca = (
                it.encode(errors="replace")[:MAX_TEXT_BYTES].decode(errors="replace")
                for it in (note, rca)
            )
            every: dict[str, Any] = {"note": note, "rca": rca, "cause": cause, "where": where}
            every |= {"escalate": escalate, "false_alarm": false_alarm}
            given: dict[str, Any] = {key: it for key, it in every.items() if it}
            made = replace(made, **given)
            if given or not self.submitted:
                self._note("submit", given, "Submitted.")
            return self._end(made)

    def _end(self, submission: Submission | None) -> Record:
        with self._lock, _explained(), self._handle.recording_failure(), self._run.pop_all():
            response = Response(submission, "The incident was left with no submission.")
            if self._advice:
                response = self._advice.carried_out(response, self._conductor.transcript)
            self._conductor.judge(response)
        return self.record

    @contextmanager
    def _open(self) -> Iterator[None]:
        with self._lock, _explained():
            if self._ended:
                raise BadInput(f"This incident has ended. Its run is {self._conductor.run.id}.")
            yield


def _choice(options: Mapping[str, Any], allowed: Any, no_sandbox: bool) -> ResponderChoice:
    given = {name: value for name, value in options.items() if value is not None}
    for name, value in given.items():
        require_known("forge.drill", "option", name, ["runner", *allowed.__annotations__])
        if name == "patch":
            given[name] = os.fspath(value)
        elif isinstance(value, Mapping):
            given[name] = tuple(f"{key}={text}" for key, text in value.items())
        elif name in ("mount", "env", "pass_env", "allow_host"):
            given[name] = tuple(map(os.fspath, [value] if isinstance(value, str | Path) else value))
    return ResponderChoice(**given, no_sandbox=no_sandbox)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CannotJudge(str(error)) from error
