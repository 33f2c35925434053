"""What the stack had stored when the responder got it."""

import pickle

from forge.behaviour.stored import Reading
from forge.drill.stacks.handle import StackHandle
from forge.stack.databases.stored import servers
from forge.store import write_atomic
from forge.timeline.events import AttemptBegan, Operating
from forge.timeline.file import Timeline
from forge.timeline.operations import in_force


def read(stack: StackHandle) -> Reading:
    return Reading.of(servers(stack.use_case.spec, stack.launcher.addresses), stack.layout.data)


def note(stack: StackHandle) -> None:
    """Once for each attempt. A person may operate before theirs has begun."""
    if not stack.layout.hand_off.exists():
        write_atomic(stack.layout.hand_off, pickle.dumps(read(stack)))


def note_new_rows(stack: StackHandle) -> None:
    """Before a command, which could delete what users have written since."""
    write_atomic(stack.layout.hand_off, pickle.dumps(noted(stack).with_new_rows(read(stack))))


def noted(stack: StackHandle) -> Reading:
    reading: Reading = pickle.loads(stack.layout.hand_off.read_bytes())
    return reading


def moment(timeline: Timeline) -> float:
    """When it was, on the monotonic clock."""
    own = in_force(timeline.read())
    return next(it.t for it in own if isinstance(it, AttemptBegan | Operating)) - timeline.epoch
