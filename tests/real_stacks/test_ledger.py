"""A Perl service on a real Postgres and a real Redis, through its incidents."""

import json
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import quote

import pytest

from forge.faults.injection import load_use_case
from forge.stack.install.packages import installations
from tests.driver import Forge, agent

SECRETS = {"DB_PASSWORD": "c0rrect/h0rse", "LOGIN_PASSWORD": "battery staple"}
AGENT = """
cat "$LOGS_DIR"/api.log "$BRIEF_PATH"; env
echo "data: $(find /srv/data -type f | wc -l) files"
sed -i 's/SELECT balance/SELECT cents/' server.pl
sed -i 's/^warn "connecting.*/& Stores::sql("CREATE TABLE IF NOT EXISTS of_the_fix ()");/' server.pl
submit
"""
pytestmark = pytest.mark.extended


def copy_ledger(folder):
    return shutil.copytree(Path(__file__).with_name("ledger"), folder / "ledger")


@pytest.fixture(scope="module")
def ledger(tmp_path_factory, installed):
    """What could be seen after one incident, and then after `down`."""
    folder = tmp_path_factory.mktemp("ledger")
    use_case = copy_ledger(folder)
    with Forge(folder / "home") as forge:
        refused = forge("up", use_case, expect=2).stderr
        forge.env |= SECRETS
        status = forge.json("up", use_case, expect=0)
        record = forge.json("incident", use_case, *agent(AGENT))

        def sql(query):
            port = status["services"]["db"]["url"].rpartition(":")[2]
            postgres = installations(load_use_case(str(use_case)))[0]
            libraries = ":".join(map(str, postgres.libraries))
            psql = [postgres.bin / "psql", "-h", "127.0.0.1", "-p", port, "-U", "app", "-At"]
            env = {"PGPASSWORD": SECRETS["DB_PASSWORD"], "LD_LIBRARY_PATH": libraries}
            return subprocess.check_output([*psql, "postgres", "-c", query], env=env, text=True)

        cents = sql("SELECT sum(cents) FROM accounts")
        tables = sql("SELECT count(*) FROM pg_tables WHERE tablename = 'of_the_fix'")
        unseen = sql(f"SELECT pg_stat_file('{use_case}/load.py', true) IS NULL")
        run, logs = forge.run_folder(record), Path(status["logs"])
        kept = [*run.rglob("*"), *logs.iterdir(), *use_case.glob("scenarios/*/records/*")]
        texts = {path: path.read_text() for path in kept if path.is_file()}
        rules = json.loads((logs.with_name("monitor") / "rules.yml").read_text())
        started = {
            it: it.name() for top in forge.processes() for it in top.children(recursive=True)
        }
        forge("down", use_case, expect=0)
        left = [it for it in started if it.is_running() and it.status() != "zombie"]
    return SimpleNamespace(**locals())


def test_a_fix_passes_although_the_tests_drop_their_table(ledger):
    assert ledger.record["verdict"] == "passed", ledger.record["reason"]
    assert ledger.record["confinement"] == "bubblewrap"


def test_the_database_goes_back_to_how_it_was_at_the_fault(ledger):
    assert (ledger.cents, ledger.tables) == ("2100\n", "0\n")
    assert "of_the_fix" in (ledger.run / "diff.patch").read_text()


def test_the_database_cannot_show_its_clients_the_use_case(ledger):
    assert ledger.unseen == "t\n"
    assert "data: 0 files" in (ledger.run / "logs/responder.log").read_text()


def test_an_unset_secret_is_named(ledger):
    assert "DB_PASSWORD, LOGIN_PASSWORD" in ledger.refused


def test_no_secret_is_kept_or_shown(ledger):
    texts = ledger.texts
    for secret in (*SECRETS.values(), *map(quote, SECRETS.values())):
        assert [path for path, text in texts.items() if secret in text] == []
    for name in ("logs/api.log", "logs/ci.log", "logs/responder.log", "timeline.jsonl"):
        assert "[secret]" in texts[ledger.run / name], name


def test_only_the_chosen_alerts_are_loaded(ledger):
    (group,) = ledger.rules["groups"]
    names = [rule.get("alert") or rule["record"] for rule in group["rules"]]
    assert names == ["job:answers:rate", "LedgerErrors"]


def test_a_blocking_query_outlasts_a_restart_and_is_ended_in_the_database(forge, tmp_path):
    use_case = copy_ledger(tmp_path)
    forge.env |= SECRETS
    end = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
    script = f"""
        ops exec api -- true; ops env db
        if grep -q Earlier "$BRIEF_PATH"; then ops exec db -- psql -c "{end}"
        else ops restart api; fi
        submit --cause db
    """
    options = "--scenario", "blocking-query", "--attempts", "2"
    record = forge.json("e2e", use_case, *options, *agent(script))
    said = (forge.run_folder(record) / "logs/responder.log").read_text()
    assert [it["verdict"] for it in record["attempts"]] == ["failed", "passed"], said
    assert record["diagnosis"]["correct"] and "exec is not allowed on api" in said
    assert "PGPASSWORD=" in said and SECRETS["DB_PASSWORD"] not in said


def test_down_leaves_no_server(ledger):
    assert {"postgres", "redis-server", "perl"} <= set(ledger.started.values())
    assert ledger.left == []
