"""A change made by hand in a database: to rows, a rule, an index, or by a lock."""

import random
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, zip_longest

from forge.authoring.generate.candidate import Candidate
from forge.authoring.generate.kinds.damage import with_damage
from forge.authoring.generate.kinds.sql import Table, numbered_by, plain_columns, quoted
from forge.authoring.generate.survey import NoneOfThisKind, Survey
from forge.behaviour.stored import BOOKKEEPING
from forge.stack.databases.database import Contents

WORDS = re.compile(r"[A-Za-z].*\S")
# An index on fewer rows saves nothing that users would notice.
LARGE, FEW = 5000, 8
HOLDER = "nightly_report"


def candidates(survey: Survey, rng: random.Random) -> Iterator[Candidate]:
    spec, (before, after) = survey.use_case.spec, survey.data
    if not (spec.operations and survey.allows("exec")):
        raise NoneOfThisKind('[operations] does not allow "exec"')
    reachable = survey.own_services if spec.operations.exec is None else spec.operations.exec
    beside = [it for it in survey.own_services if it in reachable]
    by_sort, why = (
        defaultdict[str, list[Candidate]](list),
        "it has no Postgres, and no SQLite in {data}",
    )
    for named, contents in after.tables.items():
        database, _, name = named.partition(": ")
        server = spec.services.get(database)
        if (
            database == "files"
            or (server and server.kind != "postgres")
            or BOOKKEEPING.search(name)
        ):
            continue
        if not (services := [database] * (database in reachable) if server else beside):
            why = f"[operations] exec does not list {database if server else 'its own service'}"
        elif contents.rows:
            table = Table(database, name, services[0], bool(server))
            first = before.tables.get(named, replace(contents, rows=()))
            for it in (
                *_rows(table, first),
                *_rules(table, first, contents, spec.load.slo_seconds),
                *with_damage(table, first, contents),
            ):
                by_sort[it.remedy].append(it)
    if not by_sort:
        raise NoneOfThisKind(why)
    shuffled = [rng.sample(own, len(own)) for own in by_sort.values()]
    rng.shuffle(shuffled)
    return filter(None, chain.from_iterable(zip_longest(*shuffled)))


def _rows(table: Table, first: Contents) -> Iterator[Candidate]:
    """Each can be undone from what is left."""
    if len(first.rows) < FEW or not (key := numbered_by(first)):
        return
    for name in (name for name, own in plain_columns(first) if all(map(WORDS.fullmatch, own))):
        column, named = quoted(name), f"{table.name}.{name}"
        spoilt = {
            "with a space at the end": (
                f"{column} || ' '",
                f"rtrim({column})",
                f"{column} LIKE '% '",
            )
        }
        if not table.is_postgres:
            casts = (f"CAST({column} AS {it})" for it in ("BLOB", "TEXT"))
            spoilt["as bytes"] = (next(casts), next(casts), f"typeof({column}) = 'blob'")
        for (how, (bad, good, known)), one_in in ((a, b) for a in spoilt.items() for b in (3, 40)):
            yield table.fault(
                f"An import left one in {one_in} values of {named} {how}",
                f"UPDATE {table.sql} SET {column} = {bad} WHERE {key} % {one_in} = 0",
                f"Mend the values that are stored {how}, and keep their rows.",
                f"UPDATE {table.sql} SET {column} = {good} WHERE {known}",
                rows_deleted=f"DELETE FROM {table.sql} WHERE {known}",
            )


def _rules(table: Table, first: Contents, last: Contents, slo: float) -> Iterator[Candidate]:
    own, new = table.sql, replace(last, rows=tuple(it for it in last.rows[len(first.rows) :]))
    rule = re.sub(r"\W+", "_", table.name)
    for name, values in plain_columns(new) if len(new.rows) >= FEW else ():
        is_number = all(it.isdecimal() for it in values)
        sizes = sorted(int(it) if is_number else len(it) for it in values)
        if (
            not 0.2
            <= sum(it > (most := sizes[len(sizes) // 2]) for it in sizes) / len(sizes)
            <= 0.8
        ):
            continue
        most, check = sizes[len(sizes) // 2], quoted(f"{rule}_{name}_limit")
        size = "{}" if is_number else "length(CAST({} AS text))"
        added = f"ALTER TABLE {own} ADD CONSTRAINT {check} "
        added += f"CHECK ({size.format(quoted(name))} <= {most}) NOT VALID"
        dropped = f"ALTER TABLE {own} DROP CONSTRAINT {check}"
        if not table.is_postgres:
            added = (
                f"CREATE TRIGGER {check} BEFORE INSERT ON {own} "
                f"WHEN {size.format(f'NEW.{quoted(name)}')} > {most} "
                "BEGIN SELECT RAISE(ABORT, 'value out of range'); END"
            )
            dropped = f"DROP TRIGGER {check}"
        title = f"A new rule on {table.name}.{name} refuses what users really write"
        yield table.fault(title, added, "Drop that rule.", dropped)
    for index in (it for it in last.rules if it.startswith("INDEX (") and len(first.rows) > LARGE):
        if table.is_postgres:
            found = f"SELECT indexrelid::regclass FROM pg_index WHERE indrelid = '{own}'::regclass"
            found += f" AND pg_get_indexdef(indexrelid) LIKE $q$%{index.removeprefix('INDEX ')}$q$"
            yield table.fault(
                f"The index on {table.name} {index.removeprefix('INDEX ')} was dropped",
                f"DO $$ BEGIN EXECUTE 'DROP INDEX ' || ({found} LIMIT 1); END $$",
                "Create that index again.",
                f"CREATE INDEX ON {own} {index.removeprefix('INDEX ')}",
            )
    if table.is_postgres and last.rows != first.rows:
        yield from _waits(table, rule, slo)


def _waits(table: Table, rule: str, slo: float) -> Iterator[Candidate]:
    own = table.sql
    yield table.fault(
        f"A trigger makes some writes to {table.name} wait",
        f"CREATE FUNCTION {rule}_sync() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
        f"PERFORM pg_sleep({1.5 * slo:g}) WHERE random() < 0.35; RETURN NEW; END $$; "
        f"CREATE TRIGGER {rule}_sync BEFORE INSERT ON {own} FOR EACH ROW "
        f"EXECUTE FUNCTION {rule}_sync()",
        "Drop that trigger.",
        f"DROP TRIGGER {rule}_sync ON {own}",
    )
    hold = f"SET application_name = {HOLDER}; LOCK {own} IN SHARE MODE; SELECT pg_sleep(7200)"
    ended = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
    ended += f"WHERE application_name = '{HOLDER}'"
    held = table.fault(f"A report holds a lock on {table.name}", hold, "End its session.", ended)
    # The fix makes psql fail, which is no failure of the scenario's.
    command = ["sh", "-c", '"$@" || true', "sh", *table.command(hold)]
    yield replace(held, inject={"after_start": [command]}, needs_load=True)
