"""What Forge does with every kind of database, on the real programs and on both runtimes."""

import shlex
import sqlite3
from types import SimpleNamespace

import psycopg
import pytest
import redis

from forge.behaviour.stored import Reading
from forge.errors import BadInput, CannotJudge
from forge.faults.injection import load_use_case
from forge.stack.databases import database, sqlite
from forge.stack.databases.stored import servers
from forge.stack.layout import Layout
from forge.stack.monitor.prometheus import Prometheus
from forge.stack.supervisor import client
from tests.containers import daemon
from tests.driver import MEND, Forge, agent, copy_shop, edit, until

DECLARED = """
[services.db]
kind = "postgres"
seed = "seed.sql"
settings = { max_connections = 33 }

[services.cache]
kind = "redis"
seed = "seed.redis"

[operations]
allow = ["exec", "set"]
exec = ["db", "cache", "shop-api"]
"""
BOOKS = """
CREATE TABLE books (id integer PRIMARY KEY, "the title" text NOT NULL);
CREATE INDEX by_title ON books ("the title");
INSERT INTO books VALUES (10, 'Éloge'), (9, 'Sula');
"""
FILL = "import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(sys.argv[2])"
SPOIL = f"""
set -e
ops env shop-api | grep _URL=
ops exec db -- psql -c 'DELETE FROM books'
ops exec cache -- sh -c 'redis-cli -p $PORT FLUSHALL'
ops exec shop-api -- python3 -c '{FILL}' /srv/data/shop.data 'DELETE FROM books'
{MEND}; submit
"""
SPAN = """
import json, os, urllib.request as web
span = dict(name="sale", traceId="", spanId="", startTimeUnixNano=1, endTimeUnixNano=2)
body = json.dumps(dict(resourceSpans=[dict(scopeSpans=[dict(spans=[span])])])).encode()
to = os.environ["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"]
web.urlopen(web.Request(to, body, dict([("Content-Type", "application/json")])))
"""
# As the usual images do, it sets itself up from POSTGRES_USER and its like.
COMPOSE = """
services:
  shop-api: {build: app}
  stock: {build: stock}
  cache: {image: BASE, command: [redis-server, --protected-mode, "no", --dir, /data, --appendonly, "yes"], volumes: [/data]}
  db:
    build: db
    environment: {POSTGRES_USER: shop, POSTGRES_PASSWORD: p@ss/w0rd}
"""  # noqa: E501
DB_IMAGE = """FROM BASE
RUN ln -s /usr/lib/postgresql/*/bin /pg && echo pg:x:999:999::/:/bin/sh >>/etc/passwd \\
 && mkdir -m 700 /data && chown 999 /data
ENV PATH=/pg:$PATH PGDATA=/data PGHOST=/tmp
USER 999
VOLUME /data
CMD [ -e /data/base ] || { echo "$POSTGRES_PASSWORD" >/tmp/pw; \\
 initdb --no-sync --no-locale -E UTF8 -U shop --pwfile /tmp/pw; \\
 echo 'host all all all password' >>/data/pg_hba.conf; \\
 echo 'CREATE DATABASE shop' | postgres --single postgres; }; \\
 exec postgres -h '*' -k /tmp -c max_connections=33
"""


def with_databases(folder):
    shop = copy_shop(folder)
    data = f'[data]\ncommands = [["python3", "-c", "{FILL}", "{{data}}/shop.data", """{BOOKS}"""]]'
    (shop / "stack.toml").write_text(f"{(shop / 'stack.toml').read_text()}{DECLARED}\n{data}\n")
    edit(shop / "stack.toml", 'DATA = "{data}"', 'DATA = "{data}", DB_URL = "{url:db}"')
    edit(shop / "stack.toml", "DB_URL =", 'OTEL_SERVICE_NAME = "shop", DB_URL =')
    (shop / "seed.sql").write_text(BOOKS)
    (shop / "seed.redis").write_text("SET title Sula EX 900\nHSET book id 9\nRPUSH shelf 9 10\n")
    return shop


def in_containers(shop):
    base = daemon.base_image(programs=("postgresql", "redis-server"))
    server = f'FROM {base}\nWORKDIR /code\nCMD ["python3", "server.py"]\nCOPY . .\n'
    (shop / "db").mkdir()
    (shop / "db/Dockerfile").write_text(DB_IMAGE.replace("BASE", base, 1))
    (shop / "compose.yml").write_text(COMPOSE.replace("BASE", base))
    for name in ("app", "stock"):
        (shop / name / "Dockerfile").write_text(server)
        edit(shop / name / "server.py", '"127.0.0.1"', '"0.0.0.0"')
    edit(shop / "stack.toml", 'command = ["{python}", "server.py"]', "port = 8000")
    edit(shop / "stack.toml", "[ci]", '[compose]\nfile = "compose.yml"\n\n[ci]')


@pytest.fixture(
    scope="module",
    params=[
        pytest.param("processes", marks=[pytest.mark.sandbox, pytest.mark.extended]),
        pytest.param("compose", marks=pytest.mark.containers),
    ],
)
def up(request, tmp_path_factory, installed):
    shop = with_databases(folder := tmp_path_factory.mktemp("databases"))
    if request.param == "compose":
        request.getfixturevalue("docker_daemon")
        in_containers(shop)
    with Forge(folder / "home") as forge:
        forge("up", shop, expect=0)
        supervisor = client.reach(Layout(next(forge.home.glob(".forge/stacks/*"))))
        monitor = Prometheus.local(supervisor.status().launcher.addresses.prometheus)
        yield SimpleNamespace(**locals())


def assert_seeded(up):
    at = up.supervisor.status().launcher.addresses
    data = next(up.forge.home.glob(".forge/stacks/*/live/data"))
    found = Reading.of(servers(load_use_case(str(up.shop)).spec, at), data)
    assert found.unread == {}
    for name in ("db", "shop.data"):
        books = found.tables[f"{name}: books"]
        assert (books.columns, books.key, books.whole) == (("id", "the title"), ("id",), True)
        assert [(int(id), title) for id, title in books.rows] == [(9, "Sula"), (10, "Éloge")]
        assert all(word in " ".join(books.rules) for word in ("INDEX (", "PRIMARY", "NOT NULL"))
    assert "synchronous_commit is on" in found.tables["db: the server"].rules
    assert {name: it.rows for name, it in found.tables.items() if name[:9] == "cache: db"} == {
        "cache: db0 book": (("book", "(b'id', b'9')"),),
        "cache: db0 shelf": (("shelf", "9"), ("shelf", "10")),
        "cache: db0 title, expiring": (("title", "Sula"),),
    }
    assert found.tables["cache: the server"].rules == ("appendonly is on",)


def test_each_is_started_seeded_and_read(up):
    assert_seeded(up)


def test_prometheus_has_their_usual_metrics(up):
    wanted = {
        'pg_up{service="db"}': 1,
        "pg_settings_max_connections": 33,
        'count(pg_stat_activity_count{datname="postgres"})': 3,
        "sum(pg_stat_database_xact_commit) > bool 0": 1,
        'redis_up{service="cache"}': 1,
        'redis_db_keys{db="db0"}': 3,
    }
    until(lambda: all([it for _, it in up.monitor.query(q)] == [n] for q, n in wanted.items()), 20)


def test_a_slow_query_is_a_metric_without_its_values(up):
    at = up.supervisor.status().launcher.addresses
    spin = "local n = 0; for i = 1, 3e7 do n = n + i end"
    with psycopg.connect(at.url("db"), autocommit=True, sslmode="disable") as connection:
        connection.execute("SELECT pg_sleep(1.5),\n 'it''s private', b2.id FROM books b2 LIMIT 1")
    redis.from_url(at.url("cache"), protocol=2).eval(spin, 0)

    def slow():
        return {it[:2] for it in up.supervisor.signals.slowest(30)}

    select = "SELECT pg_sleep(?), ?, b2.id FROM books b2 LIMIT ?"
    until(lambda: slow() >= {("db", select), ("cache", "EVAL")}, 20)


def test_spans_reach_the_log_on_either_runtime(up):
    script = f"ops exec shop-api -- python3 -c {shlex.quote(SPAN)}; cat $LOGS_DIR/spans.log"
    record = up.forge.json("incident", up.shop, *agent(script))
    assert '"name": "sale"' in (up.forge.run_folder(record) / "logs/responder.log").read_text()


def test_each_goes_back_to_its_copy_after_a_run(up):
    record = up.forge.json("incident", up.shop, *agent(SPOIL))
    assert [it["ok"] for it in record["operations"]] == [True] * 3, record["reason"]
    assert (
        "DB_URL=postgresql://" in (up.forge.run_folder(record) / "logs/responder.log").read_text()
    )
    assert_seeded(up)


@pytest.mark.extended
@pytest.mark.parametrize(("file", "said"), [("seed.sql", "syntax error"), ("seed.redis", "ERR")])
def test_a_seed_that_fails_is_named(forge, tmp_path, file, said):
    ((shop := with_databases(tmp_path)) / file).write_text("NONSENSE 1\n")
    refusal = forge("up", shop, expect=2).stderr
    assert f"its seed, {file}," in refusal and said in refusal and forge.processes() == []


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('"postgres"', '"postgresql"', "services.db.kind: .*'postgres' or 'redis'"),
        ('"seed.sql"', '"sed.sql"', "services.db.seed: there is no file"),
        ('kind = "redis"', 'kind = "redis"\ncommand = ["x"]', "Forge sets a database's command"),
        ('kind = "redis"', 'ready = "tcp"', "a file as seed goes with kind"),
    ],
)
def test_what_cannot_be_meant_is_refused(tmp_path, old, new, said):
    edit((shop := with_databases(tmp_path)) / "stack.toml", old, new)
    with pytest.raises(BadInput, match=said):
        load_use_case(str(shop))


def test_sqlite_files_are_found_by_their_bytes_and_read_with_their_log(tmp_path, monkeypatch):
    (data := tmp_path / "data/deep er").mkdir(parents=True)
    (data / "not.sqlite").write_text("text")
    (data / "damaged").write_bytes(sqlite.HEADER + bytes(200))
    sqlite3.connect(tmp_path / "private").executescript(BOOKS)
    (data / "link.db").symlink_to(tmp_path / "private")
    writer = sqlite3.connect(data / "a?b#c")
    writer.executescript(f"PRAGMA journal_mode = WAL; {BOOKS} CREATE VIEW v AS SELECT 1")

    sound, damaged = sorted(sqlite.files_in(data.parent), key=lambda it: it.path)
    assert {name: len(it.rows) for name, it in sound.read().items()} == {"books": 2}
    with pytest.raises(CannotJudge, match="damaged cannot be read"):
        damaged.read()
    monkeypatch.setattr(database, "MOST_ROWS", 1)
    assert not sound.read()["books"].whole


@pytest.mark.containers
def test_no_agent_is_let_near_one_that_is_not_confined(tmp_path, docker_daemon, installed):
    shop = copy_shop(tmp_path)
    edit(shop / "stack.toml", "[ci]", '[services.cache]\nkind = "redis"\n\n[ci]')
    with Forge(tmp_path / "home") as forge:
        options = "--sandbox", "docker", *agent("submit")
        said = forge("e2e", shop, *options, FORGE_SANDBOX_IMAGE=docker_daemon, expect=2).stderr
    assert "cache runs outside it" in said


def test_only_what_speaks_http_has_an_http_address():
    spec = load_use_case("ticketing").spec
    schemes = [*map(spec.scheme, ("nginx", "api", "pgbouncer", "postgres", "redis"))]
    assert schemes == ["http", "http", "tcp", "postgres", "redis"]
