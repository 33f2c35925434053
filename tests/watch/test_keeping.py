"""Damage stops nothing else, people's work stays, and Forge's secrets and sandbox hold."""

import json
import sqlite3
from contextlib import closing, nullcontext
from types import SimpleNamespace

import pytest

from forge.agents.choice import ResponderChoice
from forge.cli import guard as guard_verbs
from forge.environment import OWN_SECRETS
from forge.errors import BadInput
from forge.incident.ladder import guards
from forge.incident.progress import Progress
from forge.stack.sandbox.policy import Unconfined
from forge.watch import watching
from forge.watch.incident import Notice
from forge.watch.intake.store import Store
from forge.watch.production.clone import Clone
from forge.watch.production.production import Production
from tests.authoring.team import Team
from tests.watch.test_settings import home, loaded  # noqa: F401


@pytest.mark.parametrize("body", ["{", "[" * 2000, "'", '{"state": "later"}', b"\xff"])
def test_a_damaged_incident_stops_no_other_nor_its_alerts_next_firing(tmp_path, caplog, body):
    store = Store(path := tmp_path / "incidents.sqlite")
    store.receive([Notice({"alertname": name}, 1) for name in "AB"])
    damaged, _ = store.unfinished()
    with closing(sqlite3.connect(path)) as db:
        with db:
            db.execute("UPDATE incidents SET body = ? WHERE id = ?", [body, damaged.id])
        assert [it.alert for it in store.listed()] == ["B"] and store.last_deploy("") == 0
        assert store.receive([Notice(damaged.labels, it) for it in (1, 2)]) == [
            "repeated",
            "opened",
        ]
        assert (body,) in db.execute("SELECT body FROM incidents")
    (said,) = caplog.messages
    assert damaged.id in said


def test_a_damaged_guard_is_passed_over_and_an_edited_one_is_kept(tmp_path):
    use_case = loaded(tmp_path).at(tmp_path)
    file = guards.Guard("good", "tests/test_a.py", "first").store(use_case)
    sound = {"guard_version": 1, "lesson": "x", "path": "test_b.py"}
    damaged = [[], {"guard_version": 2}, sound, sound | {"path": "../a"}, sound | {"command": 1}]
    for number, about in enumerate(damaged):
        (folder := guards.folder(use_case) / str(number)).mkdir()
        (folder / "guard.json").write_text(json.dumps(about))
    file.write_text("edited")
    guards.Guard("good", "tests/test_a.py", "second").store(use_case)
    problems = []
    assert [it.text for it in guards.shipped(use_case, problems)] == ["second"]
    assert len(problems) == len(damaged)
    assert [it.read_text() for it in file.parent.glob("*~")] == ["edited"]


def test_what_a_person_added_to_a_fixs_branch_stays(tmp_path):
    (team := Team(tmp_path / "theirs")).commit("Start", {"a.txt": "a"})
    clone = Clone(tmp_path / "clone.git", str(team.root))
    fix = clone.commit_of(team.git("rev-parse", "HEAD"))
    clone.keep(lent := clone.lend(tmp_path / "lent.git", ("A", "a@example.com")), fix, "fix")
    team.commit("More", {"a.txt": "b"})
    team.git("push", "--quiet", clone.path, "HEAD:refs/heads/fix")
    (clone.path / "info/exclude").unlink()
    clone.ensure()
    clone.keep(lent, fix, "fix")
    assert clone.repository.resolve("fix") == team.git("rev-parse", "HEAD")


def test_no_command_and_no_fetch_inherits_a_secret_of_forges(tmp_path, monkeypatch):
    for name in (*OWN_SECRETS, "WORD", "THEIRS"):
        monkeypatch.setenv(name, "some-value")
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "ext")
    (dump := tmp_path / "dump").write_text(f"#!/bin/sh\nenv >> {tmp_path}/seen\n")
    dump.chmod(0o755)
    keys = dict.fromkeys(("logs", "deploy", "rollback"), ("./dump",))
    server = {"bearer_token": "{env:WORD}"}
    site = Production(loaded(tmp_path, server=server, repository=f"ext::{dump}", **keys))
    (commands := site.commands(site.layout("one"), {})).ask("logs")
    commands.once("deploy", 1, {})
    with pytest.raises(Exception, match="Cannot fetch"):
        site.clone.fetch()
    lines = (tmp_path / "seen").read_text().splitlines()
    assert [it for it in lines if it.endswith("=some-value")] == ["THEIRS=some-value"] * 3


def test_with_no_sandbox_to_be_had_no_stored_fix_and_no_guard_runs(tmp_path, monkeypatch):
    monkeypatch.setattr("forge.incident.preparation.why_no_bubblewrap", lambda: "it is missing.")
    use_case = loaded(tmp_path)
    with pytest.raises(BadInput, match=r"it is missing.*--no-sandbox"):
        watching._prepare(Production(use_case), ResponderChoice(), True, Progress())
    assert watching._prepare(
        Production(use_case), ResponderChoice(no_sandbox=True), True, Progress()
    )

    held = SimpleNamespace(ci=SimpleNamespace(launcher=SimpleNamespace(sandbox=Unconfined())))
    monkeypatch.setattr(Production, "standalone_ci", lambda *_: nullcontext(held))
    with (
        pytest.raises(BadInput, match="--no-sandbox"),
        guard_verbs._standalone(str(tmp_path), True),
    ):
        pass
