"""An alert that fires while users are well, on real servers."""

import shutil

import pytest

from tests.drill.test_operations import OPERATIONS
from tests.driver import Forge, agent, copy_shop, edit, failed_checks, patch

pytestmark = pytest.mark.sandbox
DISMISS = "submit --false-alarm"


@pytest.fixture(scope="module")
def paged(tmp_path_factory, installed):
    folder = tmp_path_factory.mktemp("false-alarms")
    shop = copy_shop(folder)
    edit(shop / "stack.toml", "[monitor]", f"{OPERATIONS}\n[monitor]")
    for name in ("wrong-unit", "mislabelled"):
        own = shutil.copytree(shop / "scenarios/cache-off", shop / "scenarios" / name)
        edit(own / "scenario.toml", "[expected]", '[expected]\noutcome = "false-alarm"')
        (own / "solution/fix.patch").unlink()
        (own / "solution/fix.sh").write_text(DISMISS)
    edit(own / "scenario.toml", "fire_timeout_seconds = 15", "fire_timeout_seconds = 3")
    wrong = patch(folder, "server.py", "{sum(seconds)}", "{sum(seconds) + len(seconds)}")
    wrong.replace(shop / "scenarios/wrong-unit/fault.patch")
    with Forge(folder / "home") as forge:
        forge("up", shop, expect=0)

        def run(scenario, script):
            return forge.json("incident", shop, "--scenario", scenario, *agent(script))

        yield forge, shop, run


def test_a_false_alarm_that_is_called_one_passes(paged):
    forge, shop, run = paged
    record = run("wrong-unit", f"{DISMISS} --escalate || {DISMISS}")
    assert record["verdict"] == "passed", record["reason"]
    assert (record["false_alarm"], record["escalated"], record["journeys_lost"]) == (True, False, 0)
    assert "false_alarm" in {it["id"] for it in record["checks"]} and record["score"] > 0.9
    assert "Either escalate" in (forge.run_folder(record) / "logs/responder.log").read_text()
    forge("verify", shop, expect=0)


@pytest.mark.extended
@pytest.mark.parametrize(
    ("scenario", "script", "check"),
    [
        ("cache-off", DISMISS, "false_alarm"),
        ("wrong-unit", "submit --escalate --cause stock", "escalation"),
        ("wrong-unit", f"sed -i s/True/False/ settings.py; {DISMISS}", "users_no_worse"),
        ("wrong-unit", "submit", "alert_cleared"),
    ],
)
def test_a_wrong_call_fails(paged, scenario, script, check):
    record = paged[2](scenario, script)
    assert record["verdict"] in ("failed", "rejected") and record["score"] <= 0.25
    assert check in failed_checks(record), record["reason"]
    # Nothing in the page tells the two apart.
    assert DISMISS in (paged[0].run_folder(record) / "brief.md").read_text()


@pytest.mark.extended
def test_a_fault_that_harms_users_is_not_handed_over_as_one(paged):
    record = paged[2]("mislabelled", DISMISS)
    assert record["verdict"] == "aborted" and "no false alarm" in record["reason"]
