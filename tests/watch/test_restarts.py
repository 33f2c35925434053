"""After `kill -9` at any step: no alert lost, nothing deployed twice, every incident ended."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from forge.incident.run import Run
from forge.lessons import get_lesson
from forge.remediation import Decision, ReviewQueue, SkillRegistry
from forge.watch.intake.store import Store
from tests.driver import agent, until
from tests.watch.production import ALERT, MEND
from tests.watch.watcher import Watcher, alert

TELLING = "command:deploy event:deployed event:climbed"


def through_deaths(forge, till, script, **env):
    """Start the watch again whenever it dies, and accept its fix while it is dead."""
    (deaths := forge.home / "deaths").touch()
    argv = [sys.executable, "-P", Path(__file__).with_name("mortal.py"), "watch", till, "--poll"]
    queue, env = ReviewQueue(forge.home / ".forge/review"), forge.env | env | {"DEATHS": deaths}
    child = None

    def ended():
        nonlocal child
        for entry in (it for it in queue.entries() if it.kind == "approval"):
            queue.decide(entry.id, Decision.DISMISSED if accepted(queue) else Decision.ACCEPTED)
        if not child or child.poll() is not None:
            assert not child or child.returncode == -signal.SIGKILL
            child = subprocess.Popen([*argv, *agent(script)], env=env)
        if not (records := list(forge.home.glob("runs/*/record.json"))):
            return None
        (path,) = forge.home.glob(".forge/live/*/incidents.sqlite")
        return not Store(path).unfinished() and (Store(path).listed(), records)

    try:
        (incident,), (record,) = until(ended, 280)
    finally:
        child.kill()
        child.wait()
    assert len(forge.runs()) == 1 and forge.processes() == []
    assert not list(forge.home.glob(".forge/live/*/work/*"))
    return incident, Run(record.parent).verify().document(), deaths.read_text().split()


def accepted(queue):
    return any(it.decision == Decision.ACCEPTED for it in queue.entries(decided_too=True))


@pytest.mark.parametrize(
    "env", [{"KILL_AT": TELLING}, pytest.param({}, marks=pytest.mark.extended)], ids=["few", "all"]
)
@pytest.mark.sandbox
def test_a_good_fix_is_deployed_and_learned_once(forge, production, tmp_path, env):
    propose = ["sh", "-c", f"echo {{branch}} >> {tmp_path}/proposed"]
    till = production.use_case(tmp_path, max_attempts=9, propose=propose)
    incident, record, deaths = through_deaths(forge, till, f"{MEND}; submit", **env)
    assert set(TELLING.split()) <= set(deaths)
    assert env or {"event:opened", "command:propose", "state:closing"} <= set(deaths)
    assert (incident.state, record["verdict"]) == ("unverified", "unverified")
    assert production.deploys == ["deploy"]
    assert (tmp_path / "proposed").read_text().split() == [incident.branch]
    assert get_lesson(record["lesson"]["id"], file=forge.home / "LESSONS.md").seen_count == 1
    assert SkillRegistry(forge.home / "skills").get(*record["learned"]).successes == 1


@pytest.mark.extended
def test_a_bad_fix_is_deployed_and_rolled_back_once(forge, production, tmp_path):
    till = production.use_case(tmp_path, max_attempts=9, max_clear_seconds=4)
    incident, record, deaths = through_deaths(forge, till, "echo '# ' >> settings.py; submit")
    assert {"event:rolling_back", "command:rollback", "event:rolled_back"} <= set(deaths)
    assert incident.state == "dismissed" and record["attempts"][-2]["verdict"] == "failed"
    assert production.deploys == ["deploy", "rollback"] and production.revision == production.faulty


@pytest.mark.extended
def test_an_accepted_alert_and_an_approval_outlive_a_kill_and_a_dead_deploy_is_undone(
    forge, production, tmp_path
):
    till = production.use_case(tmp_path, max_clear_seconds=1.5)
    (production.folder / "hold-deploy").touch()
    with Watcher(forge, till, *agent(f"{MEND}; submit")) as watch:
        watch.deliver(alert())
        watch.kill()
        watch.start()
        waiting = watch.reaches("awaiting_approval")
        watch.kill()
        watch.decide(waiting)
        watch.start()
        until(lambda: production.deploys)
        watch.kill()
        (pid,) = forge.home.glob(".forge/live/*/work/*/commands/deploy-*.pid")
        os.killpg(int(pid.read_text()), signal.SIGKILL)
        assert "left deploying" in forge("watch", till, "--poll", "--propose-only", expect=2).stderr
        watch.start()
        until(lambda: "rollback" in production.deploys and "queued" in watch.log)
        assert [it["id"] for it in watch.incidents()] == [waiting["id"]]
    assert production.deploys == ["deploy", "rollback"] and production.revision == production.faulty


@pytest.mark.extended
def test_sigterm_sees_a_deploy_through(forge, production, tmp_path):
    till = production.use_case(tmp_path, f"[live.unasked]\n{ALERT} = [2]\n", probe=True)
    (hold := production.folder / "hold-deploy").touch()
    with Watcher(forge, till, "--poll", *agent(f"{MEND}; submit")) as watch:
        until(lambda: production.deploys)
        watch.child.terminate()
        until(lambda: "Stopping once it is verified" in watch.log)
        hold.unlink()
        assert watch.child.wait() == 130
    (run,) = forge.runs()
    assert json.loads((run / "record.json").read_text())["verdict"] == "passed"


@pytest.mark.extended
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_an_agent_does_not_outlive_its_watch(forge, production, tmp_path, number):
    till = production.use_case(tmp_path, max_attempts=1)
    with Watcher(forge, till, "--poll", *agent("echo at work; sleep 200")) as watch:
        until(lambda: any("at work" in it.read_text() for it in forge.home.glob("runs/*/tr*.json")))
        assert forge.processes()
        watch.child.send_signal(number)
        watch.child.wait()
        assert number == signal.SIGKILL or forge.processes() == []
        watch.start()
        ended = watch.reaches("escalated")
        assert forge.processes() == []
    assert "Forge was stopped during this attempt" in watch.queue.get(ended["review_id"]).report
