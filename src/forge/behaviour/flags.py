"""States that no journey reaches, such as banned or deleted: they are set in the data itself."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from forge.behaviour.answers import content_mismatches
from forge.behaviour.difference import Difference, Kind
from forge.behaviour.exchange import Answer, Request
from forge.behaviour.lifetimes import YEARS
from forge.behaviour.probing.backdoors import outcome
from forge.behaviour.stored import BOOKKEEPING, Reading
from forge.behaviour.visit import Visit
from forge.errors import CannotJudge
from forge.stack.databases import sqlite
from forge.stack.databases.database import Database, Updatable
from forge.stack.runtimes.runtime import WillNotStart

MOST_FLAGS, MOST_ROWS = 10, 5000
# How to set each, and how to take that back.
SWITCH, MOMENT = ("NOT {}", "NOT {}"), ("'2001-02-03 04:05:06'", "NULL")
ON_OR_OFF = {"true", "false", 0, 1}
NO_SWITCH, OF_AN_END = (
    re.compile(r"(?i)id$|count|total|version"),
    re.compile(
        r"(?i)(delet|remov|archiv|revok|disabl|bann|block|suspend|expir|cancel)\w*(_at|At|_on|_in)$"
    ),
)


class Flag(NamedTuple):
    table: str
    column: str
    change: tuple[str, str]


# For each flag, the routes whose answers it holds back.
Withheld = dict[Flag, frozenset[str]]


class Flags:
    """On a revision that nothing more is compared on, since a worker may act on a flag."""

    def __init__(self, visit: Visit, servers: Mapping[str, Database]) -> None:
        self._visit, data = visit, visit.layout.data.resolve()
        files = {str(it.path.relative_to(data)): it for it in sqlite.files_in(data)}
        self._databases = {**files, **servers}
        self._reads: list[tuple[Request, Answer]] = []
        self._routes: dict[str, str] = {}

    def heeded(self, stored: Reading) -> Withheld:
        own = (it for it in _flags(stored) if isinstance(self._database(it), Updatable))
        flags = [*own][:MOST_FLAGS]
        found = {it: self._withheld(it) for it in flags} if flags and self._read() else {}
        return {flag: frozenset(routes) for flag, routes in found.items() if routes}

    def ignored(self, good: Withheld) -> Iterator[Difference]:
        """A fix may cache, and cannot know of a change that Forge makes. So it is restarted."""
        for flag, routes in good.items() if good and self._read() else ():
            served = {self._routes[it.target]: it for it, _ in self._reads}
            due = routes & served.keys()
            if due - self._withheld(flag, due):
                for route in sorted(due - self._withheld(flag, due, afresh=True)):
                    said = (
                        f"{served[route]}: once {flag.column} is set the other way in "
                        f"{flag.table}, the good revision holds this back, and the fix does not"
                    )
                    yield Difference(Kind(route, "ignores", f"{flag.table}.{flag.column}"), said)

    def _read(self) -> bool:
        made = self._visit.aside("warm_up")
        self._routes = {it.request.target: it.route for it in made}
        own = (it for it in made if it.of_a_journey and it.answer.accepts)
        latest = {it.route: it.request for it in own if not it.request.writes}
        answered = self._visit.do("read_in_turn", [*latest.values()]) if latest else ()
        self._reads = [it for it in answered if it[1].accepts]
        return bool(self._reads)

    def _withheld(
        self, flag: Flag, unknown: Collection[str] = (), afresh: bool = False
    ) -> set[str]:
        """With `unknown`, where the flag cannot be set."""
        database, table = self._database(flag), flag.table.partition(": ")[2]
        with suppress(CannotJudge, WillNotStart):
            if isinstance(database, Updatable):
                database.update(table, flag.column, flag.change[0])
                if afresh:
                    self._visit.twin.put_clock_ahead(YEARS)
                    self._visit.twin.put_clock_ahead(0)
                    self._visit.twin.kill_and_start()
                now = self._visit.do("read_in_turn", [it for it, _ in self._reads])
                database.update(table, flag.column, flag.change[1])
                both = zip(self._reads, now, strict=True)
                return {self._routes[it.target] for (it, a), (_, b) in both if _holds_back(a, b)}
        return set(unknown)

    def _database(self, flag: Flag) -> object:
        return self._databases.get(flag.table.partition(": ")[0])


def _flags(stored: Reading) -> Iterator[Flag]:
    for name, table in stored.tables.items():
        if 0 < len(table.rows) <= MOST_ROWS and not BOOKKEEPING.search(name):
            for column, values in zip(
                table.columns, map(set, zip(*table.rows, strict=True)), strict=True
            ):
                if values <= ON_OR_OFF and not NO_SWITCH.search(column):
                    yield Flag(name, column, SWITCH)
                elif values == {None} and OF_AN_END.search(column):
                    yield Flag(name, column, MOMENT)


def _holds_back(before: Answer, after: Answer) -> bool:
    if outcome(before) != outcome(after):
        return True
    return any(it.what == "length" and not it.fix for it in content_mismatches(before, after))
