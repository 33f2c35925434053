"""What no journey has checked is not called mended, and does not go out unasked."""

# lesson: mended-unchecked

import json

import pytest

from forge.remediation import Skill, SkillRegistry
from tests.driver import agent, edit, until
from tests.lessons.inbox import inbox_at
from tests.watch.production import ALERT
from tests.watch.watcher import Watcher

pytestmark = pytest.mark.sandbox
UNASKED = f"[live.unasked]\n{ALERT} = [1, 2]\n"
PATCH = "--- a/settings.py\n+++ b/settings.py\n@@ -1 +1 @@\n-CENTS = 0\n+CENTS = 100\n"


def asked(watch):
    waiting = until(lambda: [it for it in watch.incidents() if it["state"] == "awaiting_approval"])
    return waiting[0], watch.queue.get(waiting[0]["review_id"]).report


def test_with_no_probe_a_wrong_fix_is_unverified_and_its_skill_asks(forge, production, tmp_path):
    till = production.use_case(tmp_path, UNASKED, propose=["touch", "{checkout}/theirs"])
    wrong = "sed -i s/0/1/ settings.py; submit"
    (forge.home / "skills").mkdir()
    (forge.home / "skills/notes.md").write_text("Ask before you change these.\n")
    with (
        inbox_at() as inbox,
        Watcher(forge, till, "--poll", *agent(wrong), FORGE_NOTIFY_URL=inbox.url) as watch,
    ):
        waiting, report = asked(watch)
        assert "With no probe" in report and production.deploys == []
        watch.decide(waiting)
        record = watch.record(watch.reaches("unverified"))
    assert production.deploys == ["deploy"] and watch.log.count("notes.md") == 1
    assert inbox.messages[-1]["title"] == f"Not checked on users: {ALERT} on till"
    assert record["verdict"] == "unverified" and "users_served" in record["unchecked"]
    assert forge.json("verify", till, "--run", record["run_id"], expect=3) == record
    kept = forge.home.glob(".forge/live/*/kept/*/*")
    assert [(it.name, (it / "theirs").exists()) for it in kept] == [("propose-1", True)]
    lessons = (forge.home / "LESSONS.md").read_text()
    assert "Not checked on users" in lessons
    assert "mended" not in json.dumps([record, inbox.messages, watch.log]).lower()

    production.reset()
    with Watcher(forge, production.use_case(tmp_path, UNASKED, probe=True), "--poll") as watch:
        assert "No journey has yet checked" in asked(watch)[1] and production.deploys == []


@pytest.mark.extended
def test_an_earlier_releases_skill_asks_until_checked_and_again_once_edited(
    forge, production, tmp_path
):
    skills = SkillRegistry(forge.home / "skills")
    id = skills.learn(Skill.new("incident", "Cents", {"alertname": ALERT}, PATCH, {"run": "r"})).id
    with Watcher(forge, production.use_case(tmp_path, UNASKED, probe=True), "--poll") as watch:

        def mended(count):
            until(lambda: [it["state"] for it in watch.incidents()] == ["mended"] * count)

        watch.decide(asked(watch)[0])
        mended(1)
        production.reset()
        mended(2)
        edit(skills.path(id), "+CENTS = 100", "+CENTS = 1")
        production.reset()
        assert "No journey has yet checked" in asked(watch)[1] and production.deploys == []


@pytest.mark.extended
def test_a_damaged_guard_or_entry_is_no_go_ahead(forge, production, tmp_path):
    (guard := forge.home / "guards/till/some-lesson").mkdir(parents=True)
    (guard / "guard.json").write_text("{")
    till = production.use_case(tmp_path, UNASKED, probe=True)
    with Watcher(forge, till, "--poll", *agent("sed -i s/0/100/ settings.py; submit")) as watch:
        waiting, report = asked(watch)
        assert "some-lesson/guard.json" in report
        entry = watch.queue.folder / f"{waiting['review_id']}.json"
        text = entry.read_text()
        entry.write_text(text[:50])
        until(lambda: f"passed over: {entry}" in watch.log)
        entry.write_text(text)
        assert production.deploys == []
        watch.decide(waiting)
        watch.reaches("mended")
