"""What Forge can do with a database, and with a kind of server that it starts for one."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, ClassVar, Protocol, runtime_checkable

from forge.usecase.schema import Service

MOST_ROWS = 200_000
# A table with no rows, whose rules are the safeguards of a whole server.
SERVER = "the server"
# The metric for how long each query has run that takes over SLOW_SECONDS.
SLOW_QUERIES, SLOW_SECONDS = "db_slow_query_seconds", 0.1
Sample = tuple[str, dict[str, str], float]


@dataclass(frozen=True)
class Contents:
    """Of one table."""

    columns: tuple[str, ...]
    key: tuple[str, ...]
    # Its indexes, constraints and safeguards, each without its name. To lose one weakens it.
    rules: tuple[str, ...]
    # In the order of its key, where it has one.
    rows: tuple[tuple[Any, ...], ...]
    # False where it has over MOST_ROWS, and these are the first.
    whole: bool

    @classmethod
    def of(
        cls, columns: Iterable[str], key: Iterable[str], rules: Iterable[str], rows: Iterable[Any]
    ) -> "Contents":
        taken = tuple(map(tuple, islice(rows, MOST_ROWS + 1)))
        shape = tuple(columns), tuple(key), tuple(sorted(rules))
        return cls(*shape, taken[:MOST_ROWS], len(taken) <= MOST_ROWS)


class Database(Protocol):
    def read(self) -> dict[str, Contents]:
        """Each table. Raises CannotJudge where it cannot be read."""


@runtime_checkable
class Updatable(Protocol):
    def update(self, table: str, column: str, to: str) -> None:
        """In every row. `to` is SQL, with {} for the column. Raises CannotJudge if refused."""


class Server(Database, Protocol):
    """An instance is a client of one, at its URL."""

    # Its programs, each with the Debian package that has it.
    PACKAGES: ClassVar[Mapping[str, str]]
    # Run beside it, with the seed on standard input.
    SEED: ClassVar[Sequence[str]]
    # The metric that says whether it answers.
    UP: ClassVar[str]

    def __init__(self, url: str) -> None: ...

    @staticmethod
    def as_process(declared: Service) -> Service:
        """With all that its author would have had to write."""

    @staticmethod
    def in_container(declared: Service, environment: Mapping[str, str]) -> Service:
        """As the Compose file runs it, in this environment."""

    @staticmethod
    def url(env: Mapping[str, str]) -> tuple[str, str]:
        """What stands before and after its host and port, given its service's `env`."""

    def metrics(self) -> list[Sample]:
        """Under the names of its usual exporter. Raises CannotJudge where it does not answer."""


def variable_of(setting: str) -> str:
    """A server's setting is a variable of its service, so `ops set` and a fault can change it."""
    return setting.upper().replace("-", "_").replace(".", "_")
