"""A trigger that fails some writes, which pages, and cuts the others short, which does not."""

import re
from collections.abc import Iterator
from dataclasses import replace

from forge.authoring.generate.candidate import Candidate
from forge.authoring.generate.kinds.sql import Table, numbered_by, plain_columns, quoted
from forge.stack.databases.database import Contents

FEW, SHORTEST, REFUSED_PERCENT = 8, 12, 40
REFUSAL = "the export queue is busy"


def with_damage(table: Table, first: Contents, last: Contents) -> Iterator[Candidate]:
    """It keeps each whole value in a table of its own, from which all can be repaired."""
    new = replace(last, rows=last.rows[len(first.rows) :])
    if len(new.rows) < FEW or not (key := numbered_by(last)):
        return
    stem = re.sub(r"\W+", "_", table.name).strip("_")
    own, copies = table.sql, f"{stem}_export"
    for name, values in plain_columns(new):
        if (shortest := min(map(len, values))) < SHORTEST or not all(" " in it for it in values):
            continue
        if re.match(r"[\d\[{]", values[0]):
            continue
        column = quoted(name)
        cut = f"substr({{}}, 1, {2 * shortest // 3})".format
        keep = f"INSERT INTO {copies} VALUES (NEW.{key}, NEW.{column});"
        keep += f" UPDATE {own} SET {column} = {cut(column)} WHERE {key} = NEW.{key};"
        made = f"CREATE TABLE {copies} (id bigint, whole text); "
        if table.is_postgres:
            made += (
                f"CREATE FUNCTION {copies}() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER AS "
                f"$$ BEGIN IF 100 * random() < {REFUSED_PERCENT} THEN RAISE '{REFUSAL}'; END IF; "
                f"{keep} RETURN NULL; END $$; CREATE TRIGGER {copies} AFTER INSERT ON {own} "
                f"FOR EACH ROW EXECUTE FUNCTION {copies}()"
            )
        else:
            made += (
                f"CREATE TRIGGER {copies}_sync AFTER INSERT ON {own} BEGIN SELECT RAISE(ABORT, "
                f"'{REFUSAL}') WHERE abs(random() % 100) < {REFUSED_PERCENT}; {keep} END"
            )
        dropped = f"DROP TRIGGER IF EXISTS {copies}" + (
            f" ON {own}" if table.is_postgres else "_sync"
        )
        mended = (
            f"UPDATE {own} SET {column} = e.whole FROM {copies} e WHERE e.id = {own}.{key} "
            f"AND {own}.{column} = {cut('e.whole')}"
        )
        fault = table.fault(
            f"An export's trigger refuses some writes to {table.name}, and cuts {name} in the rest",
            made,
            f"Drop that trigger, and restore each value that it cut from {copies}.",
            f"{dropped}; {mended}",
            damage_left=dropped,
        )
        yield replace(fault, repair=True)
