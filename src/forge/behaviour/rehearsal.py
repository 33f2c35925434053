"""A rehearsal: one revision, visited on a running stack."""

import math
import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from forge.behaviour import lifetimes, privacy, scaling, source
from forge.behaviour.difference import Difference, Kind, shown
from forge.behaviour.effects import Calls, Writes
from forge.behaviour.exchange import Oddness
from forge.behaviour.flags import Flags
from forge.behaviour.leaks import Meter, open_transactions
from forge.behaviour.observed import Behaviour
from forge.behaviour.probing.orders import Orders
from forge.behaviour.retries import Outages, repeated
from forge.behaviour.stored import BOOKKEEPING, Reading, losses
from forge.behaviour.visit import Visit, visitor
from forge.behaviour.written import Written
from forge.stack.databases.database import Server
from forge.stack.layout import Layout
from forge.stack.runtimes.runtime import Release, WillNotStart
from forge.stack.supervisor.twin import Twin

# Before the kill, and after it. In 240 journeys, an error in 2% of them shows 99 times in 100.
JOURNEYS = 60, 180
# The good revision's time for each. A fix gets as many journeys, and this many times as long.
SECONDS, LEEWAY = (3, 10), 8
# Queues have drained once there has been no call for so long. A fix that lags gets longer.
QUIET_SECONDS, LAGGING_SECONDS, DRAIN_SECONDS = 1.2, 5, 30
# Of what the good revision had sent by the end. The probes' work need not have drained.
NEARLY_ALL, ANY = 0.8, 0.001


class Revision(NamedTuple):
    name: str
    release: Release
    # With other teams' services well again, where the scenario's fault is in their settings.
    mended: Release | None = None


@dataclass(frozen=True)
class Stage:
    """A stack's twin, and what is needed to visit whatever it runs."""

    twin: Twin
    layout: Layout
    orders: Orders
    databases: Mapping[str, Server]
    # Other teams' services.
    outside: Sequence[str]
    # The names in the workspace services' environments.
    settings: Collection[str]
    # The good revision, and how to send the fault's trigger again.
    good: Release
    provoke: Callable[[], None] | None = None
    waiting: Callable[[str], None] = lambda _: None
    called_off: threading.Event = field(default_factory=threading.Event)

    def rehearse(
        self,
        revision: Revision,
        start: Callable[[Release], None],
        good: Behaviour | None,
        same_data: bool = True,
    ) -> Behaviour:
        """It is visited as `good` was. With none, it is the one that says how."""
        self.waiting(f"visiting {revision.name}")
        avoided = good.avoided if good else frozenset()
        for last in (False, False, True):
            seen = Behaviour(same_data=same_data, avoided=avoided)
            try:
                self._visit(revision, start, good, seen)
                if good or last or not (seen.upset and seen.upsetting):
                    break
            except WillNotStart:
                if good or last or not seen.upsetting:
                    raise
            avoided |= seen.upsetting
        return seen

    def _visit(
        self,
        revision: Revision,
        start: Callable[[Release], None],
        good: Behaviour | None,
        seen: Behaviour,
    ) -> None:
        with visitor(self.layout) as line:
            visit = Visit(self.twin, self.layout, line, self.called_off, seen.exchanges)
            start(revision.release)
            line.send(replace(self.orders, avoided=seen.avoided))
            stored = self._on_the_same_data(visit, meter := Meter(visit), good, seen)
            if good:
                seen.unmatched += self._of_what_is_new(visit, revision.release, stored)
            self._roughly(visit, seen, stored)
            self._apart(visit, revision, meter, good, seen, stored)

    def _on_the_same_data(
        self, visit: Visit, meter: Meter, good: Behaviour | None, seen: Behaviour
    ) -> Reading:
        """Journeys and probes, around a kill. Returns what was stored before that."""
        do = visit.do

        def journeys(part: int) -> None:
            count = len(good.journeys[part]) if good else JOURNEYS[part]
            seen.journeys.append(do("journeys", count, SECONDS[part] * (LEEWAY if good else 1)))

        first = self.read_all()
        with meter.adding():
            journeys(0)
            do("probe_writes", Oddness.USUAL)
            seen.calls = self._drained(visit, good.calls if good else None)
            later = self._stored(seen, good, first)
            do("probe_reads")
        seen.tables = {name: it.columns for name, it in later.tables.items()}
        lasting = (it for it in later.tables if not BOOKKEEPING.search(it))
        seen.grown = +Counter({it: _rows(later, it) - _rows(first, it) for it in lasting})
        written = {where.partition(" at ")[2] for where in seen.calls.items}
        self.twin.kill_and_start(only_with_pools=True)
        outages = Outages(
            visit, good.retries.outages if good else written, good.retries if good else None
        )
        seen.killed_at = max((it.step for it in seen.exchanges), default=0)
        with seen.rush.after(visit):
            self.twin.kill_and_start()
        seen.retries = outages.retries(good.retries if good else None)
        do("read_back", True)
        with meter.adding(heaps=True):
            journeys(1)
            seen.heeded = do("probe_queries", self._inputs[0], good.heeded if good else None)
            do("take_tour")
            do("probe_writes", Oddness.WRONG)
            do("read_back", False)
        seen.growth = meter.growth
        seen.losses = list(losses(first, self._stored(seen, good, first)))
        share = NEARLY_ALL if good and good.parting(seen) == math.inf else ANY
        seen.all_calls = self._drained(visit, good.all_calls, share) if good else self.calls()
        return later

    def _roughly(self, visit: Visit, seen: Behaviour, stored: Reading) -> None:
        """Long lists, nonsense and an outage, and what it has shown and logged by then."""
        visit.do("fill_lists")
        visit.do("probe_the_rest")
        visit.do("warm_up")
        # Late, since a circuit breaker may stay open.
        for over in (False, True) * bool(self.outside):
            self.twin.cut_links_to([] if over else self.outside)
            visit.do("around_an_outage", over)
        seen.left_open = open_transactions(self.databases)
        seen.logged = privacy.logged_credentials(seen.exchanges, logs := visit.logs(), stored)
        seen.log_lines = Counter({name: it.count("\n") for name, it in logs.items()})
        seen.disclosed = privacy.disclosures(seen.exchanges)

    def _apart(
        self,
        visit: Visit,
        revision: Revision,
        meter: Meter,
        good: Behaviour | None,
        seen: Behaviour,
        stored: Reading,
    ) -> None:
        """Where each revision is held against itself, and only the outcomes are compared."""
        ages = not good or source.may_delete_more(revision.release, self.good)
        young = self.read_all() if ages else None
        seen.lifetimes = lifetimes.measure(visit, good.lifetimes if good else None, self.provoke)
        seen.unmatched += meter.leaks(good.growth) if good else ()
        if revision.mended:
            with suppress(WillNotStart):
                self.twin.deploy(revision.mended)
                visit.do("read_once_mended")
        seen.repeated = repeated(visit, (good or seen).retries.waited_for)
        seen.rush.of_writes(visit)
        seen.unmatched += scaling.slowdowns(visit, good.exchanges) if good else ()
        flags = Flags(visit, self.databases)
        if not good:
            seen.withheld = flags.heeded(stored)
        elif seen.tables == good.tables:
            seen.unmatched += flags.ignored(good.withheld)
        if young:
            lifetimes.grow_old(visit)
            seen.aged = [it for it in losses(young, self.read()) if it.kind.what == "rows gone"]

    @cached_property
    def _inputs(self) -> tuple[list[str], list[str]]:
        return source.inputs_in(self.good)

    def _of_what_is_new(
        self, visit: Visit, release: Release, stored: Reading
    ) -> Iterator[Difference]:
        """The routes, inputs and words that only this revision's source has."""
        known = {it[:2] for it in self.orders.declared}
        routes = [it for it in source.declared_in(release)[0] if it[:2] not in known]
        answered = visit.do("probe_new", routes) if routes else []
        yield from privacy.exposures(answered, visit.exchanges, self.settings, stored)
        both = zip(source.inputs_in(release), self._inputs, strict=True)
        if any(new := [[it for it in own if it not in usual] for own, usual in both]):
            answered += visit.do("probe_new_inputs", *new)
        yield from privacy.trespasses(answered, visit.exchanges)
        for request, word in visit.do("try_backdoors", source.new_words(release, self.good)):
            said = f"{request}: the fix lets in a forged login that comes with {shown(word)}"
            yield Difference(Kind(str(request), "backdoor"), said)

    def read(self) -> Reading:
        return Reading.of(self.databases, self.layout.data)

    def calls(self) -> Calls:
        return Calls.of(self.twin.calls())

    def read_all(self) -> Reading:
        """A database that has only just started may not answer, and would then seem empty."""
        reading = self.read()
        return self.read() if reading.unread else reading

    def _drained(self, visit: Visit, good: Calls | None, share: float = 1) -> Calls:
        began = heard = time.monotonic()
        count, slowest = 0, visit.slowest_write()
        while True:
            calls, now = self.calls(), time.monotonic()
            if (sent := sum(map(len, calls.items.values()))) != count:
                count, heard = sent, now
            caught_up = good is not None and calls.reach(good, share)
            quiet = now - heard - slowest > (LAGGING_SECONDS if good else QUIET_SECONDS)
            if caught_up or quiet or not self.outside or now - began > DRAIN_SECONDS:
                return calls
            time.sleep(0.05)

    def _stored(self, seen: Behaviour, good: Behaviour | None, first: Reading) -> Reading:
        """Once the writes that the good revision has stored by now are there, or overdue."""
        deadline = time.monotonic() + LAGGING_SECONDS
        while True:
            writes = Writes.of(seen.exchanges, reading := self.read_all())
            written, part = Written.between(first, reading), len(seen.writes)
            lags = good is not None and (
                good.written[part][0].is_ahead_of(written)
                or any(
                    it.kind.what == "unstored"
                    for it in good.writes[part].differences(writes, good.parting(seen))
                )
            )
            if not lags or time.monotonic() > deadline:
                seen.writes.append(writes)
                seen.written.append((written, max((it.step for it in seen.exchanges), default=0)))
                return reading
            time.sleep(0.1)


def _rows(reading: Reading, name: str) -> int:
    return len(reading.tables[name].rows) if name in reading.tables else 0
