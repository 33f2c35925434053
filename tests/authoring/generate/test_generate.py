"""`forge scenario generate`, on real servers."""

import os
import signal
import tomllib

import pytest

from forge.agents.choice import ResponderChoice
from forge.authoring.generate.watching import watch
from forge.drill.drill import Drill
from forge.drill.stacks.trial import trial_stack
from forge.faults.injection import load_use_case
from forge.incident.progress import Progress
from tests.driver import agent, edit, until

RULE = """
      - alert: Errors
        expr: |
          sum(rate(edge_journeys_total{result="error"}[1s]))
            / sum(rate(edge_journeys_total[1s])) > 0.05
        labels: {service: shop-api}
"""
OPERATIONS = '\n[operations]\nallow = ["restart", "rollback", "set", "deploy"]\n'


@pytest.fixture
def watched(shop):
    """With an alert on errors, and none that always fires."""
    rules = (shop / "rules.yml").read_text().partition("      - alert: StockIdle")[0]
    (shop / "rules.yml").write_text(rules.rstrip("\n") + RULE)
    edit(shop / "stack.toml", "[monitor]", f"{OPERATIONS}\n[monitor]")
    return shop


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--kind", "cod"], 'Did you mean "code"'),
        (["--part", "3/2"], "Write 1/2"),
        (["--count", "0"], "--count"),
    ],
)
def test_bad_input_is_refused_before_anything_starts(forge, shop, options, said):
    assert said in forge("scenario", "generate", shop, *options, expect=2).stderr
    assert not forge.processes()


@pytest.mark.extended
@pytest.mark.sandbox
@pytest.mark.timeout(900)
def test_a_generated_scenario_certifies_and_a_set_goes_on_after_ctrl_c(forge, watched):
    asked = "scenario", "generate", watched, "--kind", "code", "--seed", 3, "--jobs", 2
    child = forge.start(*asked, "--count", 9)
    (first,) = until(lambda: list(watched.glob("scenarios/code-3-*")), 400)[:1]
    child.send_signal(signal.SIGINT)
    assert "The same command goes on" in child.communicate()[1] and not forge.processes()
    before = {it: it.read_bytes() for it in first.rglob("*") if it.is_file()}

    made = forge.json(*asked, "--count", 2, expect=0)
    assert [it["kind"] for it in made["scenarios"]] == ["code"] * 2 and made["tried"] >= 2
    assert made["scenarios"][0]["id"] == first.name
    assert all(it.read_bytes() == content for it, content in before.items())
    spec = tomllib.loads((first / "scenario.toml").read_text())
    assert spec["expected"]["where"] == ["server.py"] and len(spec["inject"]["commits"]) > 2
    assert forge.json("certify", watched, "--scenario", first.name, "--wait", 3)["ok"]
    assert "--part" in forge(*asked, "--part", "1/2", expect=2).stderr


@pytest.mark.extended
@pytest.mark.sandbox
@pytest.mark.timeout(600)
def test_harm_that_no_alert_sees_is_reported_and_the_shortfall_explained(forge, shop):
    edit(shop / "stack.toml", "[monitor]", f'{OPERATIONS}\n[monitor]\nalerts = ["ShopLatencyHigh"]')
    done = forge("scenario", "generate", shop, "--kind=setting", "--kind=database", expect=1)
    assert "no candidate is left" in done.stdout and 'does not allow "exec"' in done.stdout
    made = forge.json("scenario", "generate", shop, "--kind=setting", expect=1)
    (missed,) = made["unalerted"]
    assert (missed["route"], missed["where"]) == ("GET /price/{id}", ["STOCK_URL"])
    assert "STOCK_URL" in forge.files.joinpath(made["page"]).read_text()


@pytest.mark.sandbox
@pytest.mark.extended
def test_what_a_commit_brings_is_in_no_earlier_one(forge, shop):
    folder = shop / "scenarios/cache-off"
    header = "--- a/settings.py\n+++ b/settings.py\n@@ -1 +1 @@\n"
    (folder / "earlier.patch").write_text(f"{header}-CACHE = True\n+PORT = 1\n")
    (folder / "fault.patch").write_text(f"{header}-PORT = 1\n+CACHE = False\n")
    edit(folder / "scenario.toml", "[inject]", '[inject]\nearlier = "earlier.patch"')
    look = "git log --all -p | grep -q 'CACHE = True' || sed -i s/False/True/ settings.py; submit"
    assert forge.json("e2e", shop, *agent(look))["verdict"] == "passed"


@pytest.mark.extended
@pytest.mark.sandbox
def test_a_stall_lasts_until_a_restart(forge, watched):
    file = watched / "scenarios/cache-off/scenario.toml"
    fault = 'patch = "fault.patch"\ncommit_message = "Tidy the settings"'
    edit(file, fault, 'stalls = [{ service = "shop-api" }]')
    edit(file, "ShopLatencyHigh", "Errors")
    (watched / "scenarios/cache-off/solution/fix.patch").unlink()
    forge("up", watched, expect=0)
    for script, verdict in (("submit", "failed"), ("ops restart shop-api; submit", "passed")):
        assert forge.json("incident", watched, *agent(script))["verdict"] == verdict


@pytest.mark.extended
def test_an_alert_that_waits_for_users_to_give_up_is_not_called_missing(
    watched, installed, monkeypatch, tmp_path
):
    monkeypatch.setenv("FORGE_HOME", str(tmp_path))
    edit(watched / "stack.toml", "rate = 30", "rate = 10\ntimeout_seconds = 7")
    fault = 'patch = "fault.patch"\ncommit_message = "Tidy the settings"'
    edit(
        watched / "scenarios/cache-off/scenario.toml", fault, 'stalls = [{ service = "shop-api" }]'
    )
    with trial_stack(load_use_case(str(watched)), Progress()) as stack:
        assert watch(Drill(stack, None, ResponderChoice(patch=os.devnull))).alert == "Errors"
