"""A table that a fault and its fix run SQL on."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass

from forge.authoring.generate.candidate import Candidate, Response
from forge.behaviour.exchange import CREDENTIAL
from forge.stack.databases.database import Contents
from forge.stack.sandbox.policy import DATA
from forge.usecase.placeholders import escape

SQLITE = "import sqlite3, sys; sqlite3.connect(sys.argv[1], 30).executescript(sys.argv[2])"


@dataclass(frozen=True)
class Table:
    # A service, or an SQLite file in the data.
    database: str
    name: str
    # Where `ops exec` reaches it.
    service: str
    is_postgres: bool

    @property
    def sql(self) -> str:
        return self.name if self.is_postgres else quoted(self.name)

    def command(self, sql: str) -> list[str]:
        if self.is_postgres:
            return ["psql", f"{{url:{self.database}}}", "--set=ON_ERROR_STOP=1", "-c", escape(sql)]
        return ["{python}", "-c", SQLITE, f"{{data}}/{escape(self.database)}", escape(sql)]

    def response(self, sql: str) -> Response:
        own = (
            ["psql", "-c"]
            if self.is_postgres
            else ["python3", "-c", SQLITE, f"{DATA}/{self.database}"]
        )
        return Response.running(shlex.join(["ops", "exec", self.service, "--", *own, sql]))

    def fault(self, title: str, sql: str, remedy: str, fix: str, **wrong: str) -> Candidate:
        return Candidate(
            "database",
            title,
            f"{title}. Somebody ran: `{sql}`",
            remedy,
            (self.name,),
            self.service,
            self.response(fix),
            {name.replace("_", "-"): self.response(it) for name, it in wrong.items()},
            inject={"commands": [self.command(sql)]},
        )


def plain_columns(contents: Contents) -> Iterator[tuple[str, list[str]]]:
    """Those that are no key, no secret and never null."""
    for name, values in zip(contents.columns, zip(*contents.rows, strict=True), strict=False):
        if name not in contents.key and None not in values and not CREDENTIAL.match(name):
            yield name, [*map(str, values)]


def numbered_by(contents: Contents) -> str | None:
    keys = (row[contents.columns.index(it)] for row in contents.rows for it in contents.key)
    is_number = len(contents.key) == 1 and all(str(it).isdecimal() for it in keys)
    return quoted(contents.key[0]) if is_number else None


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
