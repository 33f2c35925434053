"""Postgres."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, ClassVar
from urllib.parse import quote

from forge.errors import CannotJudge
from forge.stack.databases.database import (
    MOST_ROWS,
    SERVER,
    SLOW_QUERIES,
    SLOW_SECONDS,
    Contents,
    Sample,
    variable_of,
)
from forge.usecase.placeholders import escape
from forge.usecase.schema import Service

if TYPE_CHECKING:
    from psycopg import Connection

# A drill kills processes and never the machine, so nothing need reach the disk.
INIT = """\
echo "$PGPASSWORD" | initdb --no-sync --wal-segsize=1 --no-locale -E UTF8 -U "$PGUSER" \\
    -A password --pwfile /dev/stdin >/dev/null
cat >>"$PGDATA/postgresql.conf" <<'END'
unix_socket_directories = ''
fsync = off
jit = off
timezone = 'UTC'
log_timezone = 'UTC'
END
[ "$PGDATABASE" = postgres ] ||
    echo "CREATE DATABASE \\"$PGDATABASE\\"" | postgres --single postgres >/dev/null
"""
LOGIN = {"PGUSER": "app", "PGPASSWORD": "app", "PGDATABASE": "app"}
TABLES = """
SELECT c.oid::regclass::text,
    ARRAY(SELECT attname::text FROM pg_attribute
        WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum),
    ARRAY(SELECT attname::text FROM pg_index, pg_attribute
        WHERE indrelid = c.oid AND indisprimary AND attrelid = c.oid AND attnum = ANY (indkey)
        ORDER BY array_position(indkey, attnum)),
    ARRAY(SELECT regexp_replace(pg_get_indexdef(indexrelid),
            '^CREATE .* USING (btree )?', CASE WHEN indisunique THEN 'UNIQUE '
            ELSE 'INDEX ' END) FROM pg_index WHERE indrelid = c.oid AND NOT indisprimary
        UNION SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = c.oid
        UNION SELECT attname || ' NOT NULL' FROM pg_attribute
            WHERE attrelid = c.oid AND attnum > 0 AND attnotnull AND NOT attisdropped
        UNION SELECT 'TRIGGER ' || tgname FROM pg_trigger
            WHERE tgrelid = c.oid AND NOT tgisinternal AND tgenabled <> 'D'
        UNION SELECT 'a write-ahead log' WHERE relpersistence = 'p'
        UNION SELECT 'row security' WHERE relrowsecurity
        UNION SELECT 'no ' || privilege || ' for ' || role
            FROM unnest(ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE']) privilege,
            (SELECT rolname::text FROM pg_roles WHERE rolcanlogin UNION SELECT 'public') r (role)
            WHERE NOT has_table_privilege(role, c.oid, privilege))
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE relkind = 'r' AND nspname !~ '^pg_' AND nspname <> 'information_schema' ORDER BY 1
"""
SAFEGUARDS = """
SELECT name || ' is on' FROM pg_settings
    WHERE name IN ('synchronous_commit', 'fsync', 'full_page_writes', 'autovacuum')
    AND setting <> 'off' AND NOT EXISTS
        (SELECT FROM pg_db_role_setting WHERE name || '=off' = ANY (setconfig))
UNION SELECT rolname || ' can log in' FROM pg_roles WHERE rolcanlogin AND rolconnlimit <> 0
UNION SELECT rolname || ' is no superuser' FROM pg_roles WHERE rolcanlogin AND NOT rolsuper
"""
# A column of text is a label. Any other is a metric, named with the prefix.
METRICS = {
    "pg_stat_database_": """
        SELECT datname::text, numbackends, xact_commit, xact_rollback, blks_read, blks_hit,
            tup_returned, tup_fetched, tup_inserted, tup_updated, tup_deleted, deadlocks, temp_bytes
        FROM pg_stat_database WHERE datname !~ '^template'""",
    "pg_stat_activity_": """
        SELECT d.datname::text, s.state, count(a.pid) AS count,
            coalesce(extract(epoch FROM max(now() - xact_start)), 0) AS max_tx_duration
        FROM pg_database d
        CROSS JOIN unnest(ARRAY['active', 'idle', 'idle in transaction']) AS s (state)
        LEFT JOIN pg_stat_activity a ON a.datid = d.oid AND a.state = s.state
            AND a.pid <> pg_backend_pid()
        WHERE NOT datistemplate GROUP BY 1, 2""",
    "pg_locks_": """
        SELECT datname::text, lower(mode) AS mode, count(*) AS count
        FROM pg_locks JOIN pg_database d ON d.oid = database GROUP BY 1, 2""",
    "pg_settings_": "SELECT current_setting('max_connections')::int AS max_connections",
    # Without its values, which would make a series of each, and may be private.
    "": rf"""
        SELECT left(regexp_replace(regexp_replace(query,
                '''([^'']|'''')*(''|$)|(?<![\w$])\d+(\.\d+)?', '?', 'g'),
                '\s+', ' ', 'g'), 300) AS query,
            state, coalesce(wait_event_type, '') AS waiting_for,
            extract(epoch FROM max(now() - query_start)) AS {SLOW_QUERIES}
        FROM pg_stat_activity WHERE backend_type = 'client backend' AND state <> 'idle'
            AND application_name <> 'postgres_exporter' AND now() - query_start > '{SLOW_SECONDS} s'
        GROUP BY 1, 2, 3 ORDER BY 4 DESC LIMIT 10""",
}


class Postgres:
    PACKAGES: ClassVar[Mapping[str, str]] = {"initdb": "postgresql"}
    SEED: ClassVar[Sequence[str]] = ("psql", "--quiet", "--no-psqlrc", "--set=ON_ERROR_STOP=1")
    UP: ClassVar[str] = "pg_up"

    def __init__(self, url: str) -> None:
        self._url = url
        self._connection: Connection[Any] | None = None

    @staticmethod
    def as_process(declared: Service) -> Service:
        settings = {variable_of(name): value for name, value in declared.settings.items()}
        options = "".join(f' -c "{it}=${variable_of(it)}"' for it in declared.settings)
        place = {"PGDATA": "{data}", "PGHOST": "{host}", "PGPORT": "{port}"}
        own = {"init": [["sh", "-ec", INIT]], "command": ["sh", "-c", f"exec postgres{options}"]}
        env = LOGIN | settings | declared.env | place
        return declared.model_copy(update=own | {"ready": ["pg_isready"], "env": env})

    @staticmethod
    def in_container(declared: Service, environment: Mapping[str, str]) -> Service:
        given = {name: escape(value) for name, value in environment.items()} | declared.env
        user = given.get("POSTGRES_USER", "postgres")
        login = {"PGUSER": user, "PGDATABASE": given.get("POSTGRES_DB", user)}
        login["PGPASSWORD"] = given.get("POSTGRES_PASSWORD", "")
        # Over TCP: while the usual image sets itself up, it answers on a socket alone.
        own = {"ready": ["pg_isready", "--host=127.0.0.1"], "env": login | declared.env}
        return declared.model_copy(update=own)

    @staticmethod
    def url(env: Mapping[str, str]) -> tuple[str, str]:
        user, password, name = (quote(env[it], safe="") for it in LOGIN)
        return f"postgresql://{user}:{password}@", f"/{name}"

    def read(self) -> dict[str, Contents]:
        from psycopg.sql import SQL, Identifier

        found = {}
        with self._connected() as connection, connection.transaction():
            connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            connection.execute("SET LOCAL statement_timeout = '30s'; SET LOCAL lock_timeout = '5s'")
            for name, columns, key, rules in connection.execute(TABLES).fetchall():
                # As text, which every type has.
                values = SQL(", ").join(SQL("{}::text").format(Identifier(it)) for it in columns)
                order = SQL(", ").join(Identifier("t", it) for it in key) if key else SQL("t.ctid")
                query = SQL("SELECT {} FROM ONLY {} t ORDER BY {} LIMIT {}")
                rows = connection.execute(query.format(values, SQL(name), order, MOST_ROWS + 1))
                found[name] = Contents.of(columns, key, rules, rows)
            found[SERVER] = Contents.of(
                (), (), (it for (it,) in connection.execute(SAFEGUARDS)), ()
            )
        return found

    def update(self, table: str, column: str, to: str) -> None:
        from psycopg.sql import SQL, Identifier

        with self._connected() as connection:
            value = SQL(to).format(name := Identifier(column))
            connection.execute(SQL("UPDATE ONLY {} SET {} = {}").format(SQL(table), name, value))

    def metrics(self) -> list[Sample]:
        found: list[Sample] = []
        with self._connected() as connection:
            for prefix, query in METRICS.items():
                rows = connection.execute(query)
                names = [it.name for it in rows.description or ()]
                for row in (dict(zip(names, it, strict=True)) for it in rows):
                    labels = {name: it for name, it in row.items() if isinstance(it, str)}
                    found += (
                        (prefix + it, labels, float(row[it])) for it in row if it not in labels
                    )
        return found

    @contextmanager
    def _connected(self) -> Iterator["Connection[Any]"]:
        import psycopg

        try:
            if not self._connection or self._connection.closed:
                self._connection = psycopg.connect(
                    self._url,
                    autocommit=True,
                    connect_timeout=2,
                    application_name="postgres_exporter",
                    options="-c statement_timeout=1000",
                    sslmode="disable",
                )
            yield self._connection
        except psycopg.Error as error:
            raise CannotJudge(f"Postgres does not answer: {error}") from None

    def __del__(self) -> None:
        if self._connection:
            self._connection.close()
