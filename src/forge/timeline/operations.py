"""A responder's operations, as a timeline holds them."""

import shlex
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from forge.timeline.events import AttemptBegan, Event, Operated, Operating, Regressed, position


class Operation(NamedTuple):
    began: Operating
    ended: Operated

    @property
    def verb(self) -> str:
        return self.began.command.partition(" ")[0]

    @property
    def words(self) -> list[str]:
        return shlex.split(self.began.command)


def operations(events: Sequence[Event]) -> list[Operation]:
    """Those that ended. One runs at a time."""
    steps = pairwise(it for it in events if isinstance(it, Operating | Operated))
    return [
        Operation(a, b) for a, b in steps if isinstance(a, Operating) and isinstance(b, Operated)
    ]


def in_force(events: Sequence[Event]) -> Sequence[Event]:
    """What nothing has undone. In a drill, a person may operate before an attempt has begun."""
    return events[position(events, Regressed) or position(events, AttemptBegan) or 0 :]


def last_deploy(events: Sequence[Event]) -> Operated | None:
    """The latest `ops deploy` in force that passed CI."""
    done = reversed(operations(in_force(events)))
    return next((it.ended for it in done if it.verb == "deploy" and it.ended.commit), None)
