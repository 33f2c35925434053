"""The loop that learns, on the real stack."""

import json
import shutil

import pytest

from forge.lessons import get_lesson
from forge.lessons.checks.links import broken_link
from tests.agents.scripted_model import commands, configured
from tests.driver import MEND, agent, patch
from tests.lessons.inbox import inbox_at
from tests.model.server import serving

GUARD = """\
import unittest

import settings


class Cache(unittest.TestCase):
    def test_it_is_on(self):
        self.assertTrue(settings.CACHE)
"""


def tiers(record):
    return [(attempt["tier"], attempt["verdict"]) for attempt in record["attempts"]]


@pytest.fixture(scope="module")
def guarded(warm, tmp_path_factory):
    """A fault that an agent fixed, then a skill, and whose guard has shipped."""
    (forge, shop), tmp_path = warm, tmp_path_factory.mktemp("guards")
    ledger = forge.home / "LESSONS.md"
    fix = f"{MEND}; echo The cache was off. > /tmp/rca; submit --rca /tmp/rca Turn the cache on"
    with serving(commands(fix)) as model:
        first = forge.json("auto", shop, expect=0, **configured(model))
        assert tiers(first) == [(2, "passed")] and len(model.requests) == 1
        assert not first["lesson"]["guard_due"]

        # Under another name, so that nothing can match on the scenario's id.
        shutil.copytree(shop / "scenarios/cache-off", shop / "scenarios/renamed")
        again = forge("auto", shop, "--scenario", "renamed", "--json", **configured(model))
        second, id = json.loads(again.stdout), first["lesson"]["id"]
        assert tiers(second) == [(1, "passed")] and len(model.requests) == 1
    assert second["attempts"][0]["skill"] == first["learned"][0]
    assert f"A guard is due. To have one written: forge guard draft {id}" in again.stderr
    lesson = get_lesson(id, file=ledger)
    assert (lesson.seen_count, lesson.root_cause) == (2, "The cache was off.")
    assert first["run_id"] in ledger.read_text() and second["run_id"] in ledger.read_text()

    (toothless := tmp_path / "test_nothing.py").write_text(GUARD.replace("settings.CACHE", "1"))
    assert "passes on the faulty" in forge("guard", "ship", id, toothless, expect=1).stdout
    writer = agent(f"cat > tests/test_cache.py <<'END'\n{GUARD}END\nsubmit")
    draft = forge.json("guard", "draft", id, *writer, expect=0)
    assert get_lesson(id, file=ledger).guard_due
    shipped = forge.json("guard", "ship", id, draft["file"], expect=0)
    lesson = get_lesson(id, file=ledger)
    assert (lesson.guard_status, lesson.guard_due) == ("shipped", False) and lesson.guard_proved
    assert shipped["guard"] == str(forge.home / lesson.guard)
    assert broken_link(lesson, ledger) is None
    return forge, shop, id


@pytest.mark.sandbox
@pytest.mark.extended
def test_fixed_once_by_an_agent_then_by_a_skill_then_stopped_in_ci(guarded):
    forge, shop, id = guarded
    (other := shop / "scenarios/other").mkdir()
    shutil.copy(shop / "scenarios/cache-off/scenario.toml", other)
    patch(other, "server.py", "not settings.CACHE or", "True or").rename(other / "fault.patch")
    faults = forge.json("guard", "check", shop, expect=0)["scenarios"]
    assert {it["scenario_id"]: it["guards"] for it in faults} == {
        "cache-off": [id],
        "renamed": [id],
        "other": [],
    }


@pytest.mark.extended
def test_the_shipped_guard_is_in_the_ladders_gate_and_did_not_fail(guarded):
    forge, shop, _ = guarded
    forge("up", shop, expect=0)
    shutil.rmtree(forge.home / "skills")
    options = "--scenario", "cache-off", "--attempts", "1"
    record = forge.json("auto", shop, *options, *agent("submit"), expect=1)
    assert tiers(record) == [(2, "rejected")]
    assert "test_it_is_on" in record["attempts"][0]["feedback"]
    assert (record["lesson"]["seen_count"], record["lesson"]["guard_due"]) == (3, False)


@pytest.mark.extended
def test_a_stored_patch_that_applies_and_does_not_help_falls_through(forge, shop, tmp_path):
    # This fix mends the fault in the settings, and applies to the one in the server as well.
    bypass = "sed -i 's/^cache = {}/cache = {}; settings.CACHE = True/' server.py; submit"
    forge("up", shop, expect=0)
    first = forge.json("auto", shop, *agent(bypass), expect=0)
    scenario = shop / "scenarios/cache-off"
    patch(scenario, "server.py", "cache[item] = json.load", "return json.load").rename(
        scenario / "fault.patch"
    )

    told = "grep -q users_served && git diff --quiet"
    revert = f"{told} && git revert --no-commit HEAD && submit"
    record = forge.json("auto", shop, *agent(revert), expect=0)

    assert tiers(record) == [(1, "failed"), (2, "passed")]
    assert record["lesson"]["id"] != first["lesson"]["id"]
    assert forge.json("skills", "show", first["learned"][0])["failures"] == 1

    shutil.rmtree(forge.home / "skills")
    with inbox_at() as notices:
        alone = forge.json("auto", shop, expect=1, FORGE_NOTIFY_URL=notices.url)
    assert tiers(alone) == [(3, "failed")]
    assert alone["review_id"] in json.dumps(notices.messages)
