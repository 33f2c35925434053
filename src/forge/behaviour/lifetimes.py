"""How long a revision keeps what it has read from other services, seen by moving its clock."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

from forge.behaviour.difference import Difference, Kind
from forge.behaviour.exchange import READS
from forge.behaviour.visit import Visit
from forge.errors import BadInput
from forge.stack.hooks.clock import HEARD
from forge.stack.runtimes.runtime import WillNotStart

BRIEF, LASTING, DAY, MONTH, YEARS = 12, 200, 86400, 30 * 86400, 800 * 86400
TIMERS_SECONDS = 0.7
LATER = {
    0: "at once",
    BRIEF: "12 s later",
    LASTING: "200 s later",
    DAY: "a day later",
    MONTH: "a month later",
}


@dataclass(frozen=True)
class Lifetimes:
    """By a callee's route, while users make the same reads over and over."""

    # How far the clock was ahead when the route was first read again, if it ever was.
    until: Mapping[str, int] = field(default_factory=dict)
    # Those that only a restart made it read again, though its clock had moved.
    endless: frozenset[str] = frozenset()
    # Those that the scenario's trigger made it read again. None where that was not sent.
    provoked: frozenset[str] | None = None

    @property
    def lasting(self) -> set[str]:
        return {where for where, it in self.until.items() if it > LASTING}

    @property
    def renewed(self) -> set[str]:
        return {where for where, it in self.until.items() if it <= DAY}

    def differences(self, fix: "Lifetimes") -> Iterator[Difference]:
        for where in sorted(fix.endless & self.renewed):
            said = (
                f"{where}: the fix keeps the answer for over a month, and the good revision asks "
                f"again {LATER[self.until[where]]}"
            )
            yield Difference(Kind(where, "kept for ever"), said)
        if self.provoked and fix.provoked is not None:
            # By callee, since the reads that are made over and over do not take in every id.
            kept = {it.partition(" at ")[2] for it in fix.lasting & self.lasting}
            kept -= {it.partition(" at ")[2] for it in fix.provoked & self.provoked}
            for where in sorted(it for it in self.provoked if it.partition(" at ")[2] in kept):
                said = "after the trigger, the good revision asks again, and the fix does not"
                yield Difference(Kind(where, "kept when changed"), f"{where}: {said}")
        for where, seconds in fix.until.items():
            if seconds == BRIEF and self.until.get(where, MONTH) > LASTING:
                said = (
                    f"{where}: the fix keeps the answer for at most {BRIEF} s, and the good "
                    f"revision for over {LASTING} s"
                )
                yield Difference(Kind(where, "kept too briefly"), said)


def measure(visit: Visit, good: Lifetimes | None, provoke: Callable[[], None] | None) -> Lifetimes:
    """Once the visitor has warmed the service up. The clock is true again afterwards."""
    seen = _as_time_passes(visit, good)
    visit.twin.put_clock_ahead(0)
    if provoke and seen.lasting and (not good or good.provoked):
        began = time.monotonic()
        with suppress(BadInput):
            provoke()
            again = {where for _, where, _ in _read_since(visit, began)}
            return replace(seen, provoked=frozenset(again - (seen.until.keys() - seen.lasting)))
    return seen


def grow_old(visit: Visit) -> None:
    """So that whatever clears old data away does, on a timer, for a request or at a start."""
    visit.twin.put_clock_ahead(YEARS)
    visit.aside("warm_up")
    time.sleep(TIMERS_SECONDS)
    with suppress(WillNotStart):
        visit.twin.kill_and_start()


def _read_since(visit: Visit, began: float) -> list[tuple[float, str, str]]:
    made = (it for it in visit.twin.calls() if it[2].began > began and it[2].method in READS)
    return [(call.began, f"{call.route} at {callee}", by) for by, callee, call in made]


def _as_time_passes(visit: Visit, good: Lifetimes | None) -> Lifetimes:
    def ask(seconds: int) -> float:
        began = time.monotonic()
        visit.twin.put_clock_ahead(seconds)
        visit.do("read_later", LATER[seconds])
        return began

    turns = {seconds: ask(seconds) for seconds in LATER}
    asked = {
        (where, max(seconds for seconds, began in turns.items() if began < at))
        for at, where, _ in _read_since(visit, turns[0])
    }
    # What has expired once does so at each further jump. What is polled comes by chance.
    until = {
        where: seconds
        for where, seconds in sorted(asked, reverse=True)
        if all((where, it) in asked for it in turns if it > seconds)
    }
    if not (good and (doubted := good.renewed - until.keys())):
        return Lifetimes(until)
    # A timer or a thread may renew it, or a database whose clock has not moved.
    time.sleep(TIMERS_SECONDS)
    ask(MONTH)
    doubted -= {where for _, where, _ in _read_since(visit, turns[0])}
    moved = {name.partition(".")[0] for name, it in visit.logs().items() if HEARD in it}
    killed = time.monotonic()
    visit.twin.put_clock_ahead(0)
    visit.twin.kill_and_start()
    visit.do("warm_up")
    own = (where for _, where, by in _read_since(visit, killed) if by in moved)
    return Lifetimes(until, frozenset(doubted.intersection(own)))
