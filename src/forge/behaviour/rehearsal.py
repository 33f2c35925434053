"""One revision, visited on a running stack: all that it did, and how another departs from it."""

import math
import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from forge.behaviour import answers, lifetimes, privacy, scaling, source
from forge.behaviour.difference import Difference, Kind, shown
from forge.behaviour.effects import Calls, Writes
from forge.behaviour.exchange import Exchange, Oddness
from forge.behaviour.leaks import Growth, Meter, open_transactions
from forge.behaviour.lifetimes import Lifetimes
from forge.behaviour.probing.orders import Orders
from forge.behaviour.retries import Outages, Retries, newly_repeated, repeated
from forge.behaviour.rush import Rush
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
# A revision works on its data if this share of its first journeys go well.
FIRST_JOURNEYS, WELL = 10, 0.8
# Queues have drained once there has been no call for so long. A fix that lags gets longer.
QUIET_SECONDS, LAGGING_SECONDS, DRAIN_SECONDS = 1.2, 5, 30
# Of what the good revision had sent by the end. The probes' work need not have drained.
NEARLY_ALL, ANY = 0.8, 0.001
# A table has all but stopped growing if it gains a quarter of the good revision's rows, or less.
SLOWER, MANY_ROWS = 4, 8
# A log is flooded with this many times the good revision's lines, and this many more a request.
FLOOD, LINES_A_REQUEST = 10, 20
# Fewer rows may have gone by the users' own doing.
FEW_ROWS = 10


class Revision(NamedTuple):
    name: str
    release: Release
    # With other teams' services well again, where the scenario's fault is in their settings.
    mended: Release | None = None


@dataclass
class Behaviour:
    exchanges: list[Exchange] = field(default_factory=list)
    # Whether each went well, before the kill and after it.
    journeys: list[list[bool]] = field(default_factory=list)
    calls: Calls = field(default_factory=lambda: Calls({}, Counter()))
    # With those that the probes led to.
    all_calls: Calls = field(default_factory=lambda: Calls({}, Counter()))
    # After the first journeys, and after the last. Each with the last step before it.
    writes: list[Writes] = field(default_factory=list)
    written: list[tuple[Written, int]] = field(default_factory=list)
    # Each table's columns, the rows that the journeys added to it, and what the visit took away.
    tables: dict[str, tuple[str, ...]] = field(default_factory=dict)
    grown: Counter[str] = field(default_factory=Counter)
    losses: list[Difference] = field(default_factory=list)
    # The rows that went as its clock moved on. Looked for only where it may delete any.
    aged: list[Difference] = field(default_factory=list)
    growth: Growth = field(default_factory=dict)
    # The databases in which it has left a transaction open.
    left_open: set[str] = field(default_factory=set)
    rush: Rush = field(default_factory=Rush)
    # Routes, each with a query parameter that changes its answer.
    heeded: list[tuple[str, str]] = field(default_factory=list)
    logged: set[tuple[str, str]] = field(default_factory=set)
    log_lines: Counter[str] = field(default_factory=Counter)
    disclosed: dict[tuple[str, str], str] = field(default_factory=dict)
    # From requests that only it was sent: its leaks, its backdoors, and what its new routes show.
    unmatched: list[Difference] = field(default_factory=list)
    lifetimes: Lifetimes = field(default_factory=Lifetimes)
    retries: Retries = field(default_factory=Retries)
    repeated: dict[str, int] = field(default_factory=dict)
    # The last step before the kill.
    killed_at: int = 0
    # Whether it began on the good revision's data.
    same_data: bool = True
    # The probes that were not sent, by route and variant.
    avoided: frozenset[tuple[str, str]] = frozenset()

    @property
    def upsetting(self) -> frozenset[tuple[str, str]]:
        """The probes that it failed on as it wrote. They compare nothing, and may do damage."""
        probes = (it for it in self.exchanges if it.probe.variant and it.request.writes)
        return frozenset((it.route, it.probe.variant) for it in probes if it.answer.fails)

    @property
    def upset(self) -> bool:
        """Whether what it read well for users has failed when it was read back."""
        reads = [it for it in self.exchanges if not (it.request.writes or it.probe.variant)]
        failed = {it.route for it in reads if it.answer.fails and ": again at" in it.turn}
        return any(it.route in failed and it.answer.accepts for it in reads)

    @property
    def works(self) -> bool:
        first = self.journeys[0][:FIRST_JOURNEYS]
        return sum(first) >= WELL * len(first) > 0

    def differences(self, fix: "Behaviour", journeys: bool = True) -> list[Difference]:
        """Where `fix` departs from this one, which is taken to be right."""
        return self._differences(fix, self.parting(fix, journeys))

    def parting(self, fix: "Behaviour", journeys: bool = True) -> float:
        """The step from which on their data differs, with or without the journeys' own writes."""
        same_data = self.same_data and fix.same_data
        return answers.parting(self.exchanges, fix.exchanges, journeys) if same_data else 0

    def kinds_apart(self, other: "Behaviour") -> set[Kind]:
        """All that the two differ in, even once their data does: else they would seem alike."""
        both = (*self._differences(other, math.inf), *other._differences(self, math.inf))
        return {it.kind for it in both}

    def without_noise(self, found: Sequence[Difference], other: "Behaviour") -> list[Difference]:
        """Without all that this and another sound rehearsal differ in, for whatever reason."""
        kinds = self.kinds_apart(other)
        # What varies when all is still varies at other times too.
        kinds |= {it._replace(what=it.what.removesuffix(answers.SETTLED)) for it in kinds}
        fickle = {it.where for it in kinds if it[1:] == ("status", "")}
        erratic = {
            late: answers.erratic_from(
                [it for it in self.exchanges if (it.step > self.killed_at) == late], other.exchanges
            )
            for late in (False, True)
        }
        return [
            it
            for it in found
            if it.kind not in kinds and it.step < erratic[it.step > self.killed_at]
            if not (it.step and it.kind.what == "status" and it.kind.where in fickle)
        ]

    def _differences(self, fix: "Behaviour", parted: float) -> list[Difference]:
        found = [*answers.differences(self.exchanges, fix.exchanges, parted), *fix.unmatched]
        found += (
            *self.lifetimes.differences(fix.lifetimes),
            *self.retries.differences(fix.retries),
            *newly_repeated(self.repeated, fix.repeated),
            *self.rush.differences(fix.rush),
        )
        for name in sorted(fix.left_open - self.left_open):
            said = f"{name}: the fix leaves a transaction open, and the good revision none"
            found.append(Difference(Kind(name, "left open"), said))
        for ours, theirs in zip(self.writes, fix.writes, strict=True):
            found += ours.differences(theirs, parted)
        found += self.calls.unbacked(
            fix.calls, answers.acknowledged_alone(self.exchanges, fix.exchanges)
        )
        for part, (own, step) in enumerate(self.written):
            # A fix that has reshaped the data may keep the same facts elsewhere.
            if parted > step and self.tables == fix.tables:
                found += own.differences(fix.written[part][0], f"in part {part}", step)
            if parted > step and part:
                found += self.all_calls.shortfalls(fix.all_calls)
        if parted >= min((it.step for it in self.exchanges if it.settled), default=0):
            found += self.calls.differences(fix.calls)
            for table, rows in (
                self.grown.items() if fix.tables.keys() <= self.tables.keys() else ()
            ):
                if not (gain := fix.grown[table]) or (rows >= MANY_ROWS and SLOWER * gain <= rows):
                    said = f"{gain or 'no'} rows from the journeys, and {rows} in the good revision"
                    found.append(Difference(Kind(table, "idle"), f"{table} gains {said}"))
        found += self.all_calls.never_made(fix.all_calls)
        usual = {it.kind for it in self.losses}
        for it in (
            it for it in fix.losses if it.kind not in usual and it.kind.where in self.tables
        ):
            # What the fix has added, such as a counter, is its own to rewrite.
            found += [replace(it, step=self.exchanges[-1].step if self.exchanges else 0)] * (
                it.kind.what in ("gone", "rule")
                or it.kind.place in ("", *self.tables[it.kind.where])
            )
        usual |= {it.kind for it in self.aged}
        for it in (it for it in fix.aged if it.kind not in usual and it.count >= FEW_ROWS):
            said = f"With the clock two years ahead, {it.text}"
            found += [replace(it, text=said)] * (it.kind.where in self.tables)
        reached = {it.route for it in self.exchanges if it.answer.accepts}
        for route, what in sorted(fix.disclosed.keys() - self.disclosed.keys()):
            said = f"{fix.disclosed[route, what]}: the answer now shows {what}"
            found += [Difference(Kind(route, "disclosed", what), said)] * (route in reached)
        for log, name in sorted(fix.logged - self.logged):
            found.append(Difference(Kind(log, "logged", name), f"{log} now holds users' {name}"))
        for log, lines in fix.log_lines.items():
            if lines > FLOOD * self.log_lines[log] + LINES_A_REQUEST * len(fix.exchanges):
                said = (
                    f"{log} gains {lines:,} lines, and {self.log_lines[log]:,} in the good revision"
                )
                found.append(Difference(Kind(log, "flooded"), said))
        return found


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
        inputs = source.inputs_in(self.good)
        with visitor(self.layout) as line:
            visit = Visit(self.twin, self.layout, line, self.called_off, seen.exchanges)
            do = visit.do

            def journeys(part: int) -> None:
                count = len(good.journeys[part]) if good else JOURNEYS[part]
                seen.journeys.append(do("journeys", count, SECONDS[part] * (LEEWAY if good else 1)))

            start(revision.release)
            line.send(replace(self.orders, avoided=seen.avoided))
            first, meter = self.read_all(), Meter(visit)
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
                seen.heeded = do("probe_queries", inputs[0], good.heeded if good else None)
                do("take_tour")
                do("probe_writes", Oddness.WRONG)
                do("read_back", False)
            seen.growth = meter.growth
            seen.losses = list(losses(first, self._stored(seen, good, first)))
            share = NEARLY_ALL if good and good.parting(seen) == math.inf else ANY
            seen.all_calls = self._drained(visit, good.all_calls, share) if good else self.calls()
            if good:
                seen.unmatched += self._of_what_is_new(visit, revision.release, inputs, later)
            do("fill_lists")
            do("probe_the_rest")
            do("warm_up")
            # Late, since a circuit breaker may stay open.
            for over in (False, True) * bool(self.outside):
                self.twin.cut_links_to([] if over else self.outside)
                do("around_an_outage", over)
            seen.left_open = open_transactions(self.databases)
            seen.logged = privacy.logged_credentials(seen.exchanges, logs := visit.logs(), later)
            seen.log_lines = Counter({name: it.count("\n") for name, it in logs.items()})
            seen.disclosed = privacy.disclosures(seen.exchanges)
            ages = not good or source.may_delete_more(revision.release, self.good)
            young = self.read_all() if ages else None
            seen.lifetimes = lifetimes.measure(
                visit, good.lifetimes if good else None, self.provoke
            )
            # Late, since its writes are made to this revision alone.
            seen.unmatched += meter.leaks(good.growth) if good else ()
            if revision.mended:
                with suppress(WillNotStart):
                    self.twin.deploy(revision.mended)
                    do("read_once_mended")
            seen.repeated = repeated(visit, (good or seen).retries.waited_for)
            seen.rush.of_writes(visit)
            seen.unmatched += scaling.slowdowns(visit, good.exchanges) if good else ()
            if young:
                lifetimes.grow_old(visit)
                seen.aged = [it for it in losses(young, self.read()) if it.kind.what == "rows gone"]

    def _of_what_is_new(
        self, visit: Visit, release: Release, inputs: Sequence[list[str]], stored: Reading
    ) -> Iterator[Difference]:
        """The routes, inputs and words that only this revision's source has."""
        known = {it[:2] for it in self.orders.declared}
        routes = [it for it in source.declared_in(release)[0] if it[:2] not in known]
        answered = visit.do("probe_new", routes) if routes else []
        yield from privacy.exposures(answered, visit.exchanges, self.settings, stored)
        both = zip(source.inputs_in(release), inputs, strict=True)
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
        deadline, parted = time.monotonic() + LAGGING_SECONDS, 0.0
        while True:
            writes = Writes.of(seen.exchanges, reading := self.read_all())
            if good:
                parted = good.parting(seen)
            lacking = good.writes[len(seen.writes)].differences(writes, parted) if good else ()
            if time.monotonic() > deadline or all(it.kind.what != "unstored" for it in lacking):
                seen.writes.append(writes)
                step = max((it.step for it in seen.exchanges), default=0)
                seen.written.append((Written.between(first, reading), step))
                return reading
            time.sleep(0.3)


def _rows(reading: Reading, name: str) -> int:
    return len(reading.tables[name].rows) if name in reading.tables else 0
