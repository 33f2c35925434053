"""What a scenario's sound fixes do to a stack, each seen once in a drill of its own."""

import threading
import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from forge import home
from forge.agents.choice import ResponderChoice
from forge.behaviour.difference import Difference, Kind
from forge.behaviour.effects import sent_again, sent_since
from forge.behaviour.kept import Kept
from forge.behaviour.stored import Reading, losses
from forge.drill.drill import Drill
from forge.drill.harm import hand_off, repairs
from forge.drill.harm.repairs import Command
from forge.drill.harm.stage import stage_of
from forge.drill.stacks.handle import StackHandle
from forge.drill.stacks.trial import trial_like
from forge.errors import CannotJudge, ForgeError
from forge.stack.layout import remove
from forge.stack.runtimes.runtime import Release, WillNotStart
from forge.timeline.events import Regressed, last
from forge.timeline.operations import operations
from forge.usecase.model import UseCase

READING_SECONDS = 0.5
# For what the load does only now and then.
SOAK_SECONDS = 5
LONGEST_ATTEMPT_SECONDS, TIMERS_SECONDS = 3600, 2
# An attempt may do this many times as much as a sound run in the same time, and this much more.
TIMES, MORE = 3, 20
TRIES = 2


@dataclass(frozen=True)
class SoundRun:
    passed: bool
    # What it left running: its change to the faulty revision, and the settings.
    patch: bytes
    env: Mapping[str, Mapping[str, str | None]]
    # What it ran with `ops exec`, so that its code alone may not be the whole fix.
    commands: Sequence[Command]
    # All that it, the fault and the load took from the stored data or rewrote there. For a repair,
    # also all that it does when there is nothing left to do.
    changes: Counter[Kind]
    # From the hand-off to its end.
    seconds: float

    def unexplained(self, found: Sequence[Difference], seconds: float = 0) -> list[Difference]:
        """Of what was `found` after so many seconds."""
        times = TIMES * max(1, seconds / self.seconds)
        most = {kind: times * count + MORE for kind, count in self.changes.items()}
        return [it for it in found if it.count > most.get(it.kind, 0)]


def kept_for(drill: Drill, what: str, *also: object) -> Kept:
    use_case, launcher = drill.stack.use_case, drill.stack.launcher
    stamp = use_case.hash, launcher.runtime, launcher.sandbox.name, *also
    return Kept(_place(drill, what), " ".join(map(str, stamp)))


def forget(use_case: UseCase, scenario: str) -> None:
    remove(_folder(use_case, scenario))


def _folder(use_case: UseCase, scenario: str) -> Path:
    return home.state() / "behaviour" / use_case.location.key / scenario


def _place(drill: Drill, what: str) -> Path:
    return _folder(drill.stack.use_case, drill.scenario.id) / what


def has_run(drill: Drill, solution: Path) -> bool:
    return kept_for(drill, f"{solution.name} {SOAK_SECONDS}").inherited


def left_to_repair(
    drill: Drill, release: Release, data: Path, commands: Sequence[Command]
) -> list[Difference]:
    stage = stage_of(drill.stack, drill.scenario.load, 0, release)
    # The release may not run on the data of a fix that has reshaped it.
    with suppress(WillNotStart):
        stage.twin.start_on(release, data)
        return repairs.left_to_do(drill.stack, stage, commands)
    raise CannotJudge(
        "The repair cannot be checked: the reference fix does not start on this data."
    )


def sound_run(drill: Drill, solution: Path, soak: float = SOAK_SECONDS) -> SoundRun:
    def make() -> SoundRun:
        drill.stack.progress.note(f"once for this scenario: see what {solution.name} does")
        confined = drill.stack.launcher.sandbox.name != "none"
        with trial_like(drill.stack) as stack:
            choice = ResponderChoice(patch=str(solution), no_sandbox=not confined, soak=soak)
            own = Drill(stack, drill.scenario.id, choice, is_sound_run=True)
            return _observe(drill, own, solution in drill.scenario.solutions[:1])

    return kept_for(drill, f"{solution.name} {soak:g}").get("run", make)


def _observe(asking: Drill, drill: Drill, is_reference: bool) -> SoundRun:
    assert asking.run_another
    stack = drill.stack
    for _ in range(TRIES):
        changes, ended = Counter[Kind](), threading.Event()
        reader = threading.Thread(target=_follow, args=(stack, changes, ended))
        reader.start()
        try:
            record = asking.run_another(drill)
        finally:
            ended.set()
            reader.join()
        if record.verdict == "passed":
            break
    if record.verdict in ("error", "aborted"):
        raise CannotJudge(f"The scenario's own fix could not be run. {record.reason}")
    assert stack.closed and stack.state.fault
    release = stack.supervisor.running()[0]
    done = operations(stack.closed.timeline.read())
    began = hand_off.moment(stack.closed.timeline)
    seconds = time.monotonic() - began
    calls, moments = stack.supervisor.calls(), hand_off.moments_of_commands(stack.closed.timeline)
    changes += _counted([*sent_again(calls, began, *moments), *sent_since(calls, began, least=1)])
    if drill.choice.soak != SOAK_SECONDS:
        changes += _with_time(drill, release)
    commands = [Command.of(it) for it in done if it.verb == "exec"]
    if drill.scenario.spec.expected.repair and is_reference:
        again = left_to_repair(drill, release, stack.supervisor.keep_data(), commands)
        changes += _counted(again)
    patch = stack.repository.diff(stack.state.fault, release.commit)
    passed = record.verdict == "passed"
    return SoundRun(passed, patch, release.env, commands, changes, seconds)


def _counted(found: Iterable[Difference]) -> Counter[Kind]:
    return Counter({it.kind: it.count for it in found})


def _with_time(drill: Drill, release: Release) -> Counter[Kind]:
    """What the service's own timers do to its data, in as long as a responder may take."""
    stage, before = (
        stage_of(drill.stack, drill.scenario.load, 0, release),
        hand_off.read(drill.stack),
    )
    with suppress(WillNotStart):
        stage.twin.start_on(release, drill.stack.supervisor.keep_data())
        stage.twin.put_clock_ahead(LONGEST_ATTEMPT_SECONDS)
        time.sleep(TIMERS_SECONDS)
        return _counted(losses(before, stage.read(), many_rows=1))
    return Counter()


def _follow(stack: StackHandle, changes: Counter[Kind], ended: threading.Event) -> None:
    """From the fault on, and often, since a row may pass through a state in a moment."""
    before: Reading | None = None
    took = 0.0
    while True:
        # However large the data, most of the time is left to the drill.
        final, began = ended.wait(max(READING_SECONDS, 4 * took)), time.monotonic()
        with suppress(ForgeError):
            run = stack.state.run
            if before or (run and run.begun and last(run.timeline.read(), Regressed)):
                now = hand_off.read(stack)
                changes += _counted(losses(before, now, many_rows=1) if before else ())
                before = now.or_else(before)
        took = time.monotonic() - began
        if final:
            return
