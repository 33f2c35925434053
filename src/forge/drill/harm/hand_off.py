"""What the stack had stored when the responder got it."""

import pickle
import time

from forge.behaviour.stored import Reading
from forge.drill.stacks.handle import StackHandle
from forge.stack.databases.stored import servers
from forge.store import write_atomic
from forge.timeline.events import AttemptBegan, Operating
from forge.timeline.file import Timeline
from forge.timeline.operations import in_force, operations

PASSING_SECONDS = 0.15


def read(stack: StackHandle) -> Reading:
    return Reading.of(servers(stack.use_case.spec, stack.launcher.addresses), stack.layout.data)


def note(stack: StackHandle) -> None:
    """Once for each attempt. A person may operate before theirs has begun."""
    if not stack.layout.hand_off.exists():
        write_atomic(stack.layout.hand_off, pickle.dumps(_lasting(stack)))


def note_new_rows(stack: StackHandle) -> None:
    """Before a command, which could delete what users have written since."""
    write_atomic(stack.layout.hand_off, pickle.dumps(noted(stack).with_new_rows(_lasting(stack))))


def noted(stack: StackHandle) -> Reading:
    reading: Reading = pickle.loads(stack.layout.hand_off.read_bytes())
    return reading


def moment(timeline: Timeline) -> float:
    """When it was, on the monotonic clock."""
    own = in_force(timeline.read())
    return next(it.t for it in own if isinstance(it, AttemptBegan | Operating)) - timeline.epoch


def moments_of_commands(timeline: Timeline) -> list[float]:
    done = operations(in_force(timeline.read()))
    return [it.began.t - timeline.epoch for it in done if it.verb == "exec"]


def restarts(timeline: Timeline) -> list[tuple[float, float]]:
    """From when until when each other operation ran."""
    done = (it for it in operations(in_force(timeline.read())) if it.verb != "exec")
    return [(it.began.t - timeline.epoch, it.ended.t - timeline.epoch) for it in done]


def _lasting(stack: StackHandle) -> Reading:
    """A state that a row only passes through may be one that no sound run is seen in."""
    began, first = time.monotonic(), read(stack)
    if not first.tables:
        return first
    time.sleep(max(0, began + PASSING_SECONDS - time.monotonic()))
    return first.lasting_until(read(stack))
