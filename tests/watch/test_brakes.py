"""What stops a fix from going out, from staying, or from undoing somebody else's work."""

import sys

import psutil
import pytest

from forge.errors import CannotJudge
from forge.stack.monitor import views
from forge.watch.production.clone import Clone
from forge.watch.production.production import Production
from tests.driver import agent, edit, until
from tests.watch.production import ALERT, MEND
from tests.watch.test_settings import loaded
from tests.watch.watcher import Watcher

pytestmark = pytest.mark.sandbox
UNASKED = f"[live.unasked]\n{ALERT} = [2]\n"


def test_a_fix_that_cannot_be_verified_does_not_stay(forge, production, tmp_path):
    def until_deployed(*request):
        if production.deploys:
            raise ConnectionError("gone")
        return views.forward_to(production.monitor)(*request)

    server = views.serve(0, views.read_only(until_deployed, views.PROMETHEUS))
    named = f'[live.alertmanager]\nurl = "http://127.0.0.1:{production.alerts.port}"\n'
    till = production.use_case(tmp_path, UNASKED + named, probe=True)
    edit(till / "stack.toml", f":{production.monitor}", f":{server.server_port}")
    with Watcher(forge, till, "--poll", *agent(f"{MEND}; submit")) as watch:
        ended = watch.reaches("escalated")
    server.shutdown()
    assert production.deploys == ["deploy", "rollback"] and production.revision == production.faulty
    assert watch.record(ended)["verdict"] == "error"


@pytest.mark.extended
def test_somebody_elses_deploy_is_not_rolled_back(forge, production, tmp_path):
    theirs = production.commit("Their own fix")
    # Stands for a colleague, who deploys as soon as Forge's deploy has ended.
    overwrite = ["sh", "-c", f"printf {theirs} > {production.folder}/revision"]
    till = production.use_case(
        tmp_path, UNASKED, probe=True, deploy=overwrite, max_clear_seconds=1.5
    )
    with Watcher(forge, till, "--poll", *agent(f"{MEND}; submit")) as watch:
        ended = watch.reaches("escalated")
    assert f"Somebody else deployed {theirs[:12]}" in ended["detail"]
    assert production.deploys == [] and production.revision == theirs


def test_a_fix_that_holds_the_agents_key_is_not_pushed(forge, production, tmp_path):
    till = production.use_case(
        tmp_path, UNASKED, probe=True, propose=["touch", str(tmp_path / "pushed")]
    )
    leak = "--pass-env", "WORD", *agent(f'{MEND}; echo "# $WORD" >> settings.py; submit')
    with Watcher(forge, till, "--poll", *leak, WORD="open-sesame") as watch:
        report = watch.queue.get(watch.reaches("awaiting_approval")["review_id"]).report
    assert "looks like a secret" in report and "open-sesame" not in report
    assert not (tmp_path / "pushed").exists() and production.deploys == []


def test_a_command_that_hangs_is_stopped_and_never_run_again(tmp_path, monkeypatch):
    monkeypatch.setenv("FORGE_HOME", str(tmp_path / "home"))
    hang = [
        sys.executable,
        "-S",
        "-c",
        "import os, time; print(os.getpid(), flush=True); time.sleep(99)",
    ]
    site = Production(loaded(tmp_path, deploy=hang, rollback=["true"], command_timeout_seconds=2))
    commands = site.commands(site.layout("one"), {})
    done = commands.once("deploy", 1, {})
    assert "ran past its limit of 2 s" in done.failure
    pid = int(done.output)
    until(lambda: not psutil.pid_exists(pid) or psutil.Process(pid).status() == "zombie")
    assert commands.once("deploy", 1, {}).output == done.output


@pytest.mark.extended
def test_a_revision_is_a_commit_or_a_tag_and_a_fix_may_arrive_squashed(production, tmp_path):
    production.git("tag", "--force", "--message", "One", "v1", production.faulty)
    squashed = production.commit("The same tree, under another id")
    clone = Clone(tmp_path / "clone.git", str(production.repository))
    assert clone.commit_of("v1") == clone.commit_of(production.faulty[:8]) == production.faulty
    assert clone.holds(production.faulty, squashed) and clone.holds(squashed, production.faulty)
    assert not clone.holds(f"{production.faulty}^", production.faulty)
    for wrong in ("main", "--upload-pack=false", "0123456789"):
        with pytest.raises(CannotJudge, match="no commit or tag"):
            clone.commit_of(wrong)
