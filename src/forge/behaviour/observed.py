"""All that one revision did in a rehearsal, and how another departs from it."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from forge.behaviour import answers
from forge.behaviour.difference import Difference, Kind
from forge.behaviour.effects import Calls, Writes
from forge.behaviour.exchange import Exchange
from forge.behaviour.flags import Withheld
from forge.behaviour.leaks import Growth
from forge.behaviour.lifetimes import Lifetimes
from forge.behaviour.retries import Retries, newly_repeated
from forge.behaviour.rush import Rush
from forge.behaviour.written import Written

# A revision works on its data if this share of its first journeys go well.
FIRST_JOURNEYS, WELL = 10, 0.8
# A table has all but stopped growing if it gains a quarter of the good revision's rows, or less.
SLOWER, MANY_ROWS = 4, 8
# A log is flooded with this many times the good revision's lines, and this many more a request.
FLOOD, LINES_A_REQUEST = 10, 20
# Fewer rows may have gone by the users' own doing.
FEW_ROWS = 10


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
    withheld: Withheld = field(default_factory=dict)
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
