"""Whether damage is left: the reference fix's commands, run again, must find nothing to do."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from forge.behaviour.difference import Difference, Kind, shown
from forge.behaviour.effects import Calls
from forge.behaviour.rehearsal import Stage
from forge.behaviour.stored import BOOKKEEPING, Reading
from forge.drill.operations.execution import run_beside
from forge.drill.stacks.handle import StackHandle
from forge.stack.runtimes.runtime import InstanceId
from forge.timeline.operations import Operation
from forge.usecase.placeholders import escape

REST_SECONDS, MOST_RESTS = 1.5, 8


class Command(NamedTuple):
    service: str
    words: Sequence[str]
    input: bytes

    @classmethod
    def of(cls, done: Operation) -> "Command":
        at = done.words.index("--")
        service = done.words[at - 1].partition("/")[0]
        return cls(service, [escape(it) for it in done.words[at + 1 :]], done.ended.input.encode())


@dataclass(frozen=True)
class State:
    stored: Reading
    calls: Calls

    def work_until(self, later: "State") -> Iterator[tuple[str, str]]:
        """Where something was written, and what."""
        for where, items in later.calls.items.items():
            if new := items[len(self.calls.items.get(where, ())) :]:
                yield where, f"sends {len(new)} to {where}, such as {shown(new[0])}"
        for name, old in self.stored.tables.items():
            now = later.stored.tables.get(name)
            rows = now.rows if now else ()
            if old.rows == rows or BOOKKEEPING.search(name) or (now and now.columns != old.columns):
                continue
            if own := set(old.rows) - set(rows) or set(rows) - set(old.rows):
                example = shown(dict(zip(old.columns, min(own, key=repr), strict=True)))
                yield name, f"changes {len(own)} of the rows of {name}, such as {example}"


def left_to_do(stack: StackHandle, stage: Stage, commands: Sequence[Command]) -> list[Difference]:
    """On a twin that has just been started, on the data that a fix left."""
    before, restless = _at_rest(stage)
    for it in commands:
        run_beside(stack, stage.twin.beside(InstanceId(it.service), it.words), it.input)
    return [
        Difference(Kind(where, "unrepaired"), f"damage is left: the reference repair still {what}")
        for where, what in before.work_until(_at_rest(stage)[0])
        if where not in restless
    ]


def _at_rest(stage: Stage) -> tuple[State, set[str]]:
    """With the places that never come to rest."""
    state, restless = State(stage.read(), stage.calls()), set[str]()
    for _ in range(MOST_RESTS):
        time.sleep(REST_SECONDS)
        earlier, state = state, State(stage.read(), stage.calls())
        if not (restless := {where for where, _ in earlier.work_until(state)}):
            break
    return state, restless
