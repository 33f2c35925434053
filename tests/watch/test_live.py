"""Whole incidents, on a real Prometheus and a service that Forge did not start."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from forge.lessons import get_lesson
from forge.remediation import ReviewQueue
from tests.driver import agent, edit, failed_checks, until
from tests.lessons.inbox import inbox_at
from tests.watch.production import ALERT, MEND, TILL, Servers, moment
from tests.watch.watcher import Watcher, alert

pytestmark = pytest.mark.sandbox
TOKEN = "a-token-for-this-test"
GUARD = """\
import unittest

import server


class Price(unittest.TestCase):
    def test_it_is_in_euros(self):
        self.assertEqual(server.price(250), 2.5)
"""


def tiers(record):
    return [(attempt["tier"], attempt["verdict"]) for attempt in record["attempts"]]


def paged(servers, production, forge, use_case, *options, **env):
    """A watch that a real Alertmanager calls, once a second."""
    address = f"127.0.0.1:{servers.ports.take()}"
    production.alerts.page(f"http://{address}/alerts", TOKEN)
    return Watcher(forge, use_case, *options, listen=address, FORGE_WATCH_TOKEN=TOKEN, **env)


@pytest.mark.extended
def test_from_a_page_through_approval_to_a_fix_a_skill_and_a_guard(forge, production, tmp_path):
    subprocess.run(["git", "init", "--quiet", "--bare", pushed := tmp_path / "pushed"], check=True)
    propose = ["git", "-C", "{checkout}", "push", "--quiet", str(pushed), "{branch}"]
    keys = {"propose": propose, "alerts": [ALERT, "Else*"], "probe": True}
    till = production.use_case(tmp_path, f"[live.unasked]\n{ALERT} = [1]\n", **keys)
    untouched = production.checkout_state()
    query = "import os, urllib.request as r; r.urlopen(os.environ['PROM_URL'] + '/api/v1/alerts')"
    looks = f'grep -q "division by zero" $LOGS_DIR/*.log && python -c "{query}"'
    walled = f"! test -e {production.repository}"
    fix = f"{MEND}; echo CENTS was 0. > /tmp/rca; submit --rca /tmp/rca Count cents again"
    responder = agent(f"{looks} && {walled} && {{ {fix}; }}")
    with (
        Servers(tmp_path) as servers,
        inbox_at() as inbox,
        paged(servers, production, forge, till, *responder, FORGE_NOTIFY_URL=inbox.url) as watch,
    ):
        waiting = watch.reaches("awaiting_approval")
        until(lambda: watch.reaches("awaiting_approval")["deliveries"] >= 2)
        assert waiting["labels"]["cluster"] == "east" and production.deploys == []
        assert waiting["review_id"] in inbox.messages[0]["message"]
        asked = watch.queue.get(waiting["review_id"])
        report, entry = asked.report, asked.data
        assert "+CENTS = 100" in report and "CENTS was 0." in report
        shown = ["git", "-C", pushed, "log", "-1", "--format=%H %P %an", waiting["branch"]]
        assert subprocess.check_output(shown, text=True).split() == [
            *(entry["commit"], production.faulty, "Forge")
        ]

        # What began to fire while the fix waited is not held against it.
        (production.folder / "stuck").touch()
        until(lambda: "TillDrawer" in production.firing())
        forge("review", "accept", waiting["review_id"], expect=0)
        first = watch.record(watch.reaches("mended", id=waiting["id"]))
        assert production.deploys == ["deploy"] and production.revision == entry["commit"]
        assert tiers(first) == [(2, "passed")] and first["confinement"] == "bubblewrap"
        assert first["unchecked"] == ["no_relapse", "no_leak", "no_harm"]
        assert forge.json("verify", till, "--run", first["run_id"], expect=0) == first
        late = {"status": "firing", "labels": waiting["labels"], "startsAt": moment(-3600)}
        assert watch.deliver(late) == {"repeated": 1}

        production.reset()
        again = until(lambda: [it for it in watch.incidents() if it["alert"] == ALERT][:-1])
        second = watch.record(watch.reaches("mended", id=again[0]["id"]))
        assert tiers(second) == [(1, "passed")] and second["review_id"] is None
        assert second["attempts"][0]["skill"] == first["learned"][0]
        assert len([it for it in watch.incidents() if it["alert"] == ALERT]) == 2
        assert "Elsewhere" not in json.dumps(watch.incidents())
        until(lambda: "A guard is due" in json.dumps(inbox.messages))
    id = first["lesson"]["id"]
    lesson = get_lesson(id, file=forge.home / "LESSONS.md")
    assert (lesson.seen_count, lesson.root_cause, lesson.guard_due) == (2, "CENTS was 0.", True)
    assert production.checkout_state() == untouched

    writer = agent(f"cat > tests/test_price.py <<'END'\n{GUARD}END\nsubmit")
    draft = forge.json("guard", "draft", id, *writer, expect=0)
    forge("guard", "ship", id, draft["file"], expect=0)
    production.deploy(production.faulty)
    assert f"stopped by {id}" in forge("guard", "check", till, expect=1).stdout


def test_a_fix_that_only_hides_the_errors_is_rolled_back(forge, production, tmp_path):
    till = production.use_case(tmp_path, max_attempts=1, max_clear_seconds=3)
    hide = """sed -i 's/counts."errors". += 1/pass/' server.py; submit Stop counting errors"""
    with (
        Servers(tmp_path) as servers,
        inbox_at() as inbox,
        paged(servers, production, forge, till, *agent(hide), FORGE_NOTIFY_URL=inbox.url) as watch,
    ):
        watch.decide(watch.reaches("awaiting_approval"))
        ended = watch.reaches("escalated")
    record = watch.record(ended)
    assert production.deploys == ["deploy", "rollback"] and production.revision == production.faulty
    assert tiers(record) == [(2, "failed")] and "telemetry_alive" in failed_checks(record)
    assert record["learned"] == [] and not (forge.home / "skills").exists()
    assert "`alive` gave" in watch.queue.get(ended["review_id"]).report
    titles = [message["title"] for message in inbox.messages]
    assert titles[1:3] == [
        f"Rolled back: {ALERT} on till",
        f"Review needed: {ALERT} on till is not mended",
    ]


def probed(production, folder, **keys):
    unasked = f"[live.unasked]\n{ALERT} = [2]\n"
    return production.use_case(folder, unasked, probe=True, alive=None, **keys)


@pytest.mark.extended
def test_the_probe_catches_wrong_answers_that_no_alert_sees(forge, production, tmp_path):
    till = probed(production, tmp_path, max_clear_seconds=3, cooldown_seconds=600)
    wrong = "grep -q users_served || sed -i s/0/1/ settings.py; submit"
    with Watcher(forge, till, "--poll", *agent(wrong)) as watch:
        waiting = watch.reaches("awaiting_approval")
        assert "within the cool-down" in watch.queue.get(waiting["review_id"]).report
        watch.decide(waiting, "dismissed")
        record = watch.record(watch.reaches("dismissed"))
    assert production.deploys == ["deploy", "rollback"]
    assert tiers(record) == [(2, "failed"), (2, "aborted")]
    assert "users_served" in record["attempts"][0]["failed_checks"]
    transcript = json.loads((forge.run_folder(record) / "transcript.json").read_text())
    assert [step["source"] for step in transcript["steps"]].count("user") == 2


@pytest.mark.extended
def test_a_probed_fix_passes_and_its_return_is_a_persons_to_retry(forge, production, tmp_path):
    till = probed(production, tmp_path, cooldown_seconds=600)
    assert "its CI passes" in forge("setup", till, expect=0).stdout
    with Watcher(forge, till, "--poll", *agent(f"{MEND}; submit")) as watch:
        record = watch.record(watch.reaches("mended"))
        assert "100.0% right" in record["checks"][5]["detail"]
        assert "already watched" in forge("watch", till, "--poll", expect=2).stderr
        production.reset()
        (back,) = until(lambda: [it for it in watch.incidents() if it["state"] == "escalated"])
        assert "within the cool-down" in back["detail"] and back["run_id"] is None
        watch.decide(back, "retry")
        until(lambda: len(watch.incidents()) == 3)
        assert watch.queue.get(watch.reaches("awaiting_approval")["review_id"]).data["tier"] == 1
    assert production.deploys == []


def test_a_safe_first_try_opens_no_port_and_deploys_nothing(forge, production, tmp_path):
    till = production.use_case(tmp_path, f"[live.unasked]\n{ALERT} = [2]\n")
    options = "--poll", "--propose-only", *agent(f"{MEND}; submit")
    child = forge.start("watch", till, *options)
    (file,) = until(lambda: list(forge.home.glob("runs/*/record.json")))
    (entry,) = (it.data for it in ReviewQueue(forge.home / ".forge/review").entries())
    (incident,) = forge.json("watch", till, "--list")
    child.terminate()
    assert "Listening" not in child.communicate()[1] and child.returncode == 130
    assert incident["state"] == "proposed" and production.deploys == []
    shown = ["git", "-C", entry["repository"], "show", f"{incident['branch']}:settings.py"]
    assert subprocess.check_output(shown) == b"CENTS = 100\n"
    assert tiers(json.loads(file.read_text())) == [(2, "aborted")]
    assert forge.processes() == []


@pytest.mark.extended
def test_an_approval_is_of_one_commit_on_one_revision_while_it_fires(forge, production, tmp_path):
    (seen := tmp_path / "seen").touch()
    logs = ["sh", "-c", f'echo "$FORGE_ALERT $FORGE_LABELS" >> {seen}; echo $DEPLOY_KEY']
    till = production.use_case(tmp_path, logs=logs, max_attempts=4)
    responder = agent(f"cat - $LOGS_DIR/*.log > told.txt; {MEND}; submit")
    label = f"'\"; touch {tmp_path}/ran; $(touch {tmp_path}/ran) {{commit}}"
    with Watcher(forge, till, *responder, DEPLOY_KEY="not-for-the-agent") as watch:
        watch.deliver(alert(note=label) | {"annotations": {"summary": "forged"}})
        first = watch.reaches("awaiting_approval")
        watch.deliver(alert("resolved", note=label), alert(pod="two"))
        assert first["id"] in watch.reaches("duplicate")["detail"]
        watch.decide(first, "retry", "Say why.")
        second = watch.reaches("awaiting_approval", review_id=first["review_id"][:-1] + "2")
        told = watch.queue.get(second["review_id"]).report
        assert "Say why." in told and "[secret]" in told
        assert "not-for-the-agent" not in told and "forged" not in told

        production.deploy(newer := production.commit("Something else"))
        watch.decide(second)
        third = watch.reaches("awaiting_approval", review_id=first["review_id"][:-1] + "3")
        assert watch.queue.get(third["review_id"]).data["base"] == newer

        production.deploy(f"{production.faulty}^")
        ended = watch.reaches("cleared", id=first["id"])
    assert watch.queue.get(third["review_id"]).decision == "withdrawn"
    assert production.deploys == ["by-hand", "by-hand"]
    assert tiers(watch.record(ended)) == [(2, "aborted")] * 3
    name, labels = seen.read_text().splitlines()[0].split(" ", 1)
    assert (name, json.loads(labels)["note"]) == (ALERT, label) and not (tmp_path / "ran").exists()


@pytest.mark.extended
def test_one_deploy_at_a_time_and_a_failed_rollback_goes_to_a_person(forge, production, tmp_path):
    for name in ("stuck", "hold-deploy", "fail-deploy", "fail-rollback"):
        (production.folder / name).touch()
    till = production.use_case(
        tmp_path, f"[live.unasked]\n{ALERT} = [2]\nTillDrawer = [2]\n", probe=True
    )
    with Watcher(forge, till, "--poll", *agent(f"{MEND}; submit")) as watch:
        until(lambda: production.deploys)
        held = watch.reaches("deploying")
        other = watch.reaches("approved", alert=({ALERT, "TillDrawer"} - {held["alert"]}).pop())
        (production.folder / "hold-deploy").unlink()
        ended = [watch.reaches("escalated", id=it["id"]) for it in (held, other)]
    assert production.deploys == ["deploy", "rollback", "deploy", "rollback"]
    for incident in ended:
        report = watch.queue.get(incident["review_id"]).report
        assert "The rollback failed" in report and "the cluster said no" in report
        assert watch.record(incident)["verdict"] == "error"


DRILL = """\
source = "{source}"

[services.till]
command = ["{{python}}", "server.py", "{{port}}"]
ready = "/price"

[load]
service = "till"
journey = "drill.py"
rate = 5
slo_seconds = 1

[monitor]
rules = ["{rules}"]
"""


@pytest.mark.extended
def test_what_a_rehearsal_shows_goes_to_a_person(forge, production, tmp_path):
    till = production.use_case(tmp_path, f"[live.unasked]\n{ALERT} = [2]\n", probe=True)
    rules = shutil.copy(Path(__file__).parents[1] / "behaviour/notes/rules.yml", till)
    tables = DRILL.format(source=shutil.copytree(TILL, till / "app").name, rules=Path(rules).name)
    edit(till / "stack.toml", 'protected = ["tests"]\n', f'protected = ["tests"]\n{tables}')
    (till / "drill.py").write_text("async def journey(http, rng):\n    await http.get('/price')\n")
    fix = f"{MEND}; sed -i s,text/plain,text/csv, server.py; submit"
    with Watcher(forge, till, "--poll", *agent(fix)) as watch:
        asked = watch.queue.get(watch.reaches("awaiting_approval")["review_id"]).report
    assert "Its rehearsal was not clean" in asked and "240 of 240 journeys went well" in asked
    assert 'content-type is "text/csv", where the deployed revision gives "text/plain"' in asked
    assert production.deploys == []
