"""What a revision takes with each request, and never gives back."""

import re
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from forge.behaviour.difference import Difference, Kind
from forge.behaviour.visit import Visit
from forge.errors import CannotJudge
from forge.stack.databases.database import Server
from forge.stack.hooks.clock import HOLDS

# A rise within this is none. The first are in the order of a reading of usage.
OF_PROCESSES = {"descriptors": 3, "threads": 3, "MB of memory": 5}
OF_HEAPS = {"objects": 400, "kB of heap": 100, "repeating timers": 3}
REPORT = re.compile(rf"At count (\d+), process (\d+) {HOLDS} (\d+) ({'|'.join(OF_HEAPS)})")
ROUNDS, REPORT_SECONDS = 4, 0.12
# A transaction that has sat for so long, with no request under way, will not be ended.
IDLE, IDLE_SECONDS = ("pg_stat_activity_max_tx_duration", "idle in transaction"), 1
# By service and resource.
Growth = Mapping[tuple[str, str], float]


class Meter:
    def __init__(self, visit: Visit) -> None:
        self._visit = visit
        self.growth: Growth = {}

    @contextmanager
    def adding(self, heaps: bool = False) -> Iterator[None]:
        """To `growth`, what the services gain meanwhile."""
        before, first = self._usage(), heaps and self._count_heaps()
        yield
        growth = Counter(self.growth)
        growth.update({key: it - before[key] for key, it in self._usage().items() if key in before})
        if heaps:
            growth.update(self._heap_growth(first, self._count_heaps()))
        self.growth = growth

    def leaks(self, good: Growth) -> Iterator[Difference]:
        """A pool that fills looks like a leak at first, so growth must go on, round after round."""
        for least in (OF_PROCESSES, OF_HEAPS):
            own = ((key, it) for key, it in self.growth.items() if key[1] in least)
            doubted = [
                key for key, it in own if it > 1.25 * max(good.get(key, 0), 0) + least[key[1]]
            ]
            for round in (it for it in range(ROUNDS) if doubted):
                with (meter := Meter(self._visit)).adding(heaps := least is OF_HEAPS):
                    # Any cache grows a little with new ids, so heaps get the same ones again.
                    self._visit.do("repeat", 0 if heaps else round)
                doubted = [it for it in doubted if meter.growth.get(it, 0) > least[it[1]]]
            for name, resource in doubted:
                yield Difference(
                    Kind(name, "leak", resource),
                    f"{name} gains about {meter.growth[name, resource]:.0f} {resource} each time "
                    "that every route is asked ten times, and keeps them",
                )

    def _usage(self) -> Growth:
        return {
            (name, resource): value
            for name, own in self._visit.twin.usage().items()
            for resource, value in zip(OF_PROCESSES, own, strict=True)
            if value is not None
        }

    def _count_heaps(self) -> int:
        """Python answers when it next reads the time, and Node within a tenth of a second."""
        began, number = time.monotonic(), self._visit.twin.ask_for_heaps()
        self._visit.do("stir")
        time.sleep(max(0, began + REPORT_SECONDS - time.monotonic()))
        return number

    def _heap_growth(self, first: int, last: int) -> Counter[tuple[str, str]]:
        growth = Counter[tuple[str, str]]()
        for log, text in self._visit.logs().items():
            held = {(int(at), pid, unit): int(it) for at, pid, it, unit in REPORT.findall(text)}
            for (at, pid, unit), it in held.items():
                if at == last:
                    growth[log.partition(".")[0], unit] += it - held.get((first, pid, unit), it)
        return growth


def open_transactions(databases: Mapping[str, Server]) -> set[str]:
    """The databases that have one. A pool hides such a leak, until it is used up."""
    found = set()
    for name, database in databases.items():
        with suppress(CannotJudge):
            idle = (it for own, by, it in database.metrics() if (own, by.get("state")) == IDLE)
            found |= {name for it in idle if it > IDLE_SECONDS}
    return found
