"""What a stack has stored, and what was lost or rewritten between two readings of it."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import itemgetter
from pathlib import Path
from typing import Any

from forge.behaviour.difference import Difference, Kind, shown
from forge.errors import CannotJudge
from forge.stack.databases import files, sqlite
from forge.stack.databases.database import Contents, Database

Row = tuple[Any, ...]
# A row's key, and a value before and after.
Change = tuple[Row, Any, Any]
# A new migration changes the first of these, and time the last.
BOOKKEEPING = re.compile(
    r"(?i)migration|alembic|schema_version|flyway|databasechangelog|sequelizemeta|, expiring$"
)
INDEX = re.compile(r"INDEX\b")
# Of a table that was read in part, new rows may have pushed the last ones out of the reading.
SAFE_SHARE = 0.9
# A table is emptied where it had this many rows, and lost this share of them.
MANY_ROWS, NEARLY_ALL = 50, 0.9
# A column of states has at most so many words in it. A row or two may be seen in a rare one.
MOST_STATES, STATE, SEVERAL_ROWS = 8, re.compile(r"[A-Za-z][\w -]{,30}"), 3


@dataclass(frozen=True)
class Reading:
    # By names such as "shop.db: orders".
    tables: Mapping[str, Contents]
    # The databases that did not answer, each with why.
    unread: dict[str, str]
    # By table: the keys of the rows that were taken in from later readings.
    added: Mapping[str, frozenset[Row]] = field(default_factory=dict)

    @classmethod
    def of(cls, servers: Mapping[str, Database], data: Path) -> "Reading":
        own = {str(it.path.relative_to(data)): it for it in sqlite.files_in(data)}
        tables, unread = dict[str, Contents](), {}
        for name, database in {**own, **servers, "files": files.Files(data, own)}.items():
            try:
                tables |= {f"{name}: {table}": it for table, it in database.read().items()}
            except CannotJudge as error:
                unread[name] = str(error)
        return cls(tables, unread)

    def or_else(self, earlier: "Reading | None") -> "Reading":
        """With an earlier reading of each database that did not answer."""
        kept = earlier.tables if earlier else {}
        own = {name: it for name, it in kept.items() if name.partition(": ")[0] in self.unread}
        return Reading({**own, **self.tables}, {})

    def lasting_until(self, later: "Reading") -> "Reading":
        """Without the rows that have changed by then."""
        tables = dict(self.tables)
        for name, old in self.tables.items():
            if (new := later.tables.get(name, old)).rows != old.rows:
                tables[name] = replace(
                    old, rows=tuple(filter(set(new.rows).__contains__, old.rows))
                )
        return replace(self, tables=tables)

    def with_new_rows(self, later: "Reading") -> "Reading":
        """In the tables that have a key, and the same columns."""
        tables, added = dict(self.tables), dict(self.added)
        for name, old in self.tables.items():
            new = later.tables.get(name, old)
            if old.key and new.whole and new.columns == old.columns and new.rows != old.rows:
                known = set(_projected(old, list(old.key)))
                keyed = zip(_projected(new, list(old.key)), new.rows, strict=True)
                own = {key: row for key, row in keyed if key not in known}
                tables[name] = replace(old, rows=(*old.rows, *own.values()))
                added[name] = added.get(name, frozenset()).union(own)
        return replace(self, tables=tables, added=added)

    def counts(self, texts: Collection[str]) -> Counter[str]:
        """For each text, the most rows that hold it in any one table."""
        wanted, found = frozenset(texts), Counter[str]()
        for table in self.tables.values() if wanted else ():
            found |= Counter(it for row in table.rows for it in wanted.intersection(row))
        return found

    def holds(self, text: str) -> bool:
        """Even within a larger value, such as a document."""
        return text in self._as_text

    @cached_property
    def _as_text(self) -> str:
        cells = (it for table in self.tables.values() for row in table.rows for it in row)
        texts = (it if isinstance(it, str) else _decoded(it) for it in cells if not _is_small(it))
        return "\0".join(texts)


def losses(before: Reading, after: Reading, many_rows: int = MANY_ROWS) -> Iterator[Difference]:
    """Adding is free, and so is filling in a null, and moving values to another place."""
    arrivals = _Arrivals(before, after)
    for name, old in before.tables.items():
        if name.partition(": ")[0] in after.unread or BOOKKEEPING.search(name):
            continue
        new = after.tables.get(name)
        if new is None and old.rules and not arrivals.hold(name, _cells(old.rows)):
            yield Difference(Kind(name, "gone"), f"{name} is gone, with {_rows(len(old.rows))}")
        elif new is None:
            yield from _lost_rows(name, old, old.rows, arrivals, many_rows)
        elif old != new:
            yield from _lost_rules(name, old, new)
            yield from _lost_values(name, old, new, arrivals, many_rows, before.added.get(name, ()))


def _lost_rules(name: str, old: Contents, new: Contents) -> Iterator[Difference]:
    # One plain index may take another's place.
    reindexed = any(INDEX.match(it) for it in set(new.rules) - set(old.rules))
    dropped = set(old.columns) - set(new.columns)
    for rule in sorted(set(old.rules) - set(new.rules)):
        if not (reindexed and INDEX.match(rule)) and not dropped & set(re.findall(r"\w+", rule)):
            yield Difference(Kind(name, "rule", rule), f"{name} no longer has this: {rule}")


def _lost_values(
    name: str,
    old: Contents,
    new: Contents,
    moved: "_Arrivals",
    many_rows: int,
    added: Collection[Row],
) -> Iterator[Difference]:
    for at, column in enumerate(old.columns):
        if column not in new.columns and not moved.hold("", (row[at] for row in old.rows)):
            yield Difference(Kind(name, "gone", column), f"{name} has lost its column {column}")
    columns = [it for it in old.columns if it in new.columns]
    was, now = _projected(old, columns), _projected(new, columns)
    was = was if new.whole else was[: int(SAFE_SHARE * len(was))]
    if was == now[: len(was)]:
        return
    kept = set(now)
    changed = [row for row in was if row not in kept]
    key = [columns.index(it) for it in old.key if it in columns]
    by_key = {tuple(row[at] for at in key): row for row in now} if key else {}
    gone, rewritten = [], defaultdict[str, list[Change]](list)
    for row in changed:
        if (later := by_key.get(id := tuple(row[at] for at in key))) is None:
            gone.append(row)
        for column, a, b in zip(columns, row, later or row, strict=True):
            if a != b and a is not None:
                rewritten[column].append((id, a, b))
    yield from _lost_rows(
        name, Contents(tuple(columns), old.key, (), was, True), gone, moved, many_rows
    )
    for column, own in rewritten.items():
        yield _rewritten(Kind(name, "rewritten", column), own, added)
        if len(states := set(map(itemgetter(columns.index(column)), now))) <= MOST_STATES:
            for state in (it for it in states if isinstance(it, str) and STATE.fullmatch(it)):
                if len(to := [it for it in own if it[2] == state]) >= min(SEVERAL_ROWS, many_rows):
                    yield _rewritten(Kind(name, f"became {state}", column), to, added)


def _rewritten(kind: Kind, changes: list[Change], added: Collection[Row]) -> Difference:
    """New rows count as one: while a fault lasts, any number may wait for their next state."""
    id, was, now = changes[0]
    example = f"for {shown(id)[1:-1]}, {shown(was)} became {shown(now)}"
    said = f"{kind.where}: {kind.place} was rewritten in {_rows(len(changes))}; {example}"
    return Difference(kind, said, count=max(1, sum(it[0] not in added for it in changes)))


def _lost_rows(
    name: str, old: Contents, rows: Iterable[Row], moved: "_Arrivals", many_rows: int
) -> Iterator[Difference]:
    if lost := [row for row in rows if not moved.hold(name, row)]:
        example = shown(dict(zip(old.columns, lost[0], strict=True)))
        said = f"{name} has lost {len(lost):,} of its {_rows(len(old.rows))}, such as {example}"
        yield Difference(Kind(name, "rows gone"), said, count=len(lost))
        if len(lost) >= max(many_rows, NEARLY_ALL * len(old.rows)):
            yield Difference(Kind(name, "emptied"), said)


class _Arrivals:
    """What is new in the later reading, where lost values may have gone."""

    def __init__(self, before: Reading, after: Reading) -> None:
        self._tables = [(name, before.tables.get(name), it) for name, it in after.tables.items()]

    def hold(self, besides: str, values: Iterable[Any]) -> bool:
        """Whether new tables and columns have all of these, or one new row of another table."""
        if (wanted := {it for it in values if it is not None}) <= self._in_new_places:
            return True
        rows = min((self._in_new_rows.get(it, ()) for it in wanted), key=len)
        return any(name != besides and wanted.issubset(row) for name, row in rows)

    @cached_property
    def _in_new_places(self) -> set[Any]:
        found = set()
        for _, old, new in self._tables:
            own = [it for it in new.columns if not old or it not in old.columns]
            found |= _cells(_projected(new, own)) if own else set()
        return found

    @cached_property
    def _in_new_rows(self) -> dict[Any, list[tuple[str, Row]]]:
        found: dict[Any, list[tuple[str, Row]]] = {}
        for name, old, new in self._tables:
            for row in set(new.rows) - set(old.rows) if old and old != new else ():
                for cell in row:
                    found.setdefault(cell, []).append((name, row))
        return found


def _projected(table: Contents, columns: list[str]) -> tuple[Row, ...]:
    if tuple(columns) == table.columns:
        return table.rows
    places = [table.columns.index(it) for it in columns]
    return tuple(tuple(row[at] for at in places) for row in table.rows)


def _cells(rows: Iterable[Row]) -> set[Any]:
    return {it for row in rows for it in row}


def _rows(count: int) -> str:
    return f"{count:,} row{'s' * (count != 1)}"


def _is_small(cell: Any) -> bool:
    return cell is None or isinstance(cell, int | float)


def _decoded(cell: Any) -> str:
    with suppress(AttributeError):
        return str(cell.decode(errors="replace"))
    return str(cell)
