"""What a change does to a few journeys on a stack's twin, with no load and no monitor."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from forge.behaviour.difference import Difference
from forge.behaviour.observed import Behaviour
from forge.behaviour.visit import Visit, visitor
from forge.drill.harm.stage import stage_of
from forge.drill.stacks.handle import StackHandle
from forge.stack.runtimes.runtime import Release

JOURNEYS, MOST_SECONDS, SURVEY_SECONDS = 40, 3, 20
# Journeys are slower if they take this many times as long, and this share of the SLO more.
SLOWER, OF_THE_SLO = 2, 0.1


@dataclass(frozen=True)
class Seen:
    behaviour: Behaviour
    # For one journey.
    seconds: float
    # Since the journeys began.
    logs: dict[str, str]

    @property
    def journeys(self) -> list[bool]:
        return self.behaviour.journeys[0]


class Sorter:
    def __init__(self, stack: StackHandle, healthy: Release, seed: int) -> None:
        self._slo, self._healthy = stack.use_case.load.slo_seconds, healthy
        self._file = stack.use_case.folder / "stack.toml"
        self.stage = stage_of(stack, stack.use_case.load, seed, healthy)
        self._data = stack.layout.live / "data-for-sorting"
        self.stage.twin.make_data(healthy, None, seed, self._data)

    def visit(
        self,
        release: Release,
        commands: Sequence[Sequence[str]] = (),
        seconds: float = MOST_SECONDS,
    ) -> Seen:
        """Raises WillNotStart."""
        stage, seen = self.stage, Behaviour()
        with visitor(stage.layout) as line:
            stage.twin.start_on(release, self._data)
            stage.twin.run_commands(commands, self._file)
            line.send(stage.orders)
            visit = Visit(stage.twin, stage.layout, line, threading.Event(), seen.exchanges)
            before = visit.logs()
            went, took = visit.do("timed_journeys", JOURNEYS, seconds)
        seen.journeys.append(went)
        logs = {name: it.removeprefix(before.get(name, "")) for name, it in visit.logs().items()}
        return Seen(seen, took / max(1, len(went)), logs)

    def differences(self, seen: Seen) -> list[Difference]:
        right, again = (it.behaviour for it in self._usual)
        # A journey that gives up at a wrong answer makes none of its later writes.
        found = right.differences(seen.behaviour, journeys=not self.fails_journeys(seen))
        return right.without_noise(found, again)

    def is_slower(self, seen: Seen) -> bool:
        return (
            seen.seconds > SLOWER * max(it.seconds for it in self._usual) + OF_THE_SLO * self._slo
        )

    def fails_journeys(self, seen: Seen) -> bool:
        usual = zip(*(it.journeys for it in self._usual), seen.journeys, strict=False)
        return any(first and second and not own for first, second, own in usual)

    @cached_property
    def _usual(self) -> tuple[Seen, Seen]:
        return self.visit(self._healthy), self.visit(self._healthy)
