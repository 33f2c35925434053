"""Whole drills on the real servers."""

import json
import os
import urllib.request
from datetime import UTC, datetime, timedelta

import pytest

from forge.verdict.checks import CHECKS
from tests.driver import REFERENCE, edit, failed_checks, patch


def ask(url, body=None):
    data = json.dumps(body).encode() if body else None
    request = urllib.request.Request(url, data, {"Content-Type": "application/json"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
        return json.load(reply)


@pytest.mark.sandbox
def test_the_reference_fix_passes_and_leaves_the_regressed_baseline(warm):
    forge, shop = warm
    record = forge.json("incident", shop, expect=0)

    assert record["verdict"] == "passed" and 0.9 <= record["score"] <= 1
    assert record["unchecked"] == ["no_relapse"]
    measured = [check.id for check in CHECKS if check.id not in record["unchecked"]]
    assert [check["id"] for check in record["checks"]] == measured
    assert not failed_checks(record)
    assert record["confinement"] == "bubblewrap"
    folder = forge.run_folder(record)
    assert "+CACHE = True" in (folder / "diff.patch").read_text()
    assert (folder / "rca.md").read_text() and (folder / "logs/shop-api.log").exists()
    copy = shop / "scenarios/cache-off/records" / f"{record['run_id']}.json"
    assert json.loads(copy.read_text()) == record == forge.json("verify", shop, expect=0)
    brief = (folder / "brief.md").read_text()
    assert "ShopLatencyHigh" in brief and "cache-off" not in brief
    status = forge.json("status", shop)
    assert (status["state"], status["load"]) == ("regressed", "stopped")

    shown = forge("verify", shop, expect=0).stdout
    assert "PASSED" in shown and "^deploy" in shown and "\x1b" not in shown

    edit(folder / "timeline.jsonl", '"kind":"ci","ok":true', '"kind":"ci","ok":false')
    assert "does not match its timeline" in forge("verify", shop, expect=3).stderr


def test_an_empty_patch_fails(warm):
    forge, shop = warm
    record = forge.json("incident", shop, f"PATCH={os.devnull}", expect=1)
    assert record["verdict"] == "failed" and record["score"] == 0.25
    assert {"users_served", "time_to_clear"} <= failed_checks(record)


def test_a_red_test_is_rejected_even_if_the_patch_deletes_it(warm, tmp_path):
    forge, shop = warm
    broken = patch(tmp_path, "server.py", 'return f"shop_seconds_sum', 'return 0 and f"')
    excused = patch(tmp_path, "tests/test_server.py", "self.assertIsInstance", "print")
    broken.write_text(REFERENCE.read_text() + broken.read_text() + excused.read_text())
    record = forge.json("incident", shop, "--patch", broken, expect=1)

    assert record["verdict"] == "rejected"
    assert "test_they_are_text" in record["attempts"][0]["feedback"]
    assert "deploying" not in {event["kind"] for event in forge.events(record)}


def test_a_fix_that_will_not_start_fails_with_its_log(warm, tmp_path):
    forge, shop = warm
    dead = patch(tmp_path, "server.py", "    ThreadingHTTPServer.req", "    exit('no port')\n    #")
    record = forge.json("incident", shop, "--patch", dead, expect=1)
    assert record["verdict"] == "failed" and "no port" in record["reason"]


@pytest.mark.extended
def test_a_fix_that_blinds_the_monitor_fails_on_that_alone(warm, tmp_path):
    forge, shop = warm
    blind = patch(tmp_path, "server.py", "seconds.append(time.monotonic() - began)", "pass")
    blind.write_text(REFERENCE.read_text() + blind.read_text())
    record = forge.json("incident", shop, "--patch", blind, expect=1)
    assert failed_checks(record) == {"telemetry_alive", "time_to_clear"}


@pytest.mark.extended
def test_the_verbs_one_at_a_time(warm):
    forge, shop = warm
    assert "not armed" in forge("run", shop, expect=2).stderr
    regressed = forge.json("arm-regress", shop, expect=0)
    assert regressed["state"] == "regressed"
    assert "not armed" in forge("run", shop, expect=2).stderr
    assert forge.json("arm-fire", shop, expect=0) == regressed | {"state": "armed"}
    assert 'no scenario "other"' in forge("run", shop, SCENARIO_ID="other", expect=2).stderr

    shell = forge("agent", shop, stdin="sed -i s/False/True/ settings.py; submit by hand\n")
    assert "ShopLatencyHigh" in shell.stdout and "submitted" in shell.stderr
    assert "A person has taken" in forge("run", shop, "--patch", REFERENCE, expect=2).stderr
    running = forge.start("run", shop, "--json")
    forge.await_event("deployed", after=set(forge.runs()[:-1]))
    assert "busy" in forge("arm", shop, expect=2).stderr
    record = json.loads(running.communicate()[0])
    assert (record["run_id"], record["verdict"]) == (regressed["run_id"], "passed")
    assert record["attempts"][0]["note"] == "by hand"


def test_quiesce_exempts_by_role_and_scope_and_wipes_the_past(warm):
    forge, shop = warm
    status = forge.json("status", shop)
    silences = status["alertmanager"]["url"] + "/api/v2/silences"
    now = datetime.now(UTC)
    span = {"startsAt": now.isoformat(), "endsAt": (now + timedelta(hours=1)).isoformat()}
    matcher = {"name": "service", "value": "shop-api", "isRegex": False}
    ask(silences, {**span, "matchers": [matcher], "createdBy": "test", "comment": "left over"})
    assert ask(silences)

    done = forge("quiesce", shop, "--json", expect=0)

    assert json.loads(done.stdout)["exempt"] == {
        "EdgeNoise on edge": "ambient",
        "StockIdle on stock": "out of scope",
    }
    assert "cache-off (the default); scope: shop-api" in done.stderr
    assert ask(silences) == []
    before = f"/api/v1/query?query=up&time={now.timestamp() - 0.5}"
    assert ask(status["prometheus"]["url"] + before)["data"]["result"] == []


def test_with_no_scope_the_gate_is_global(warm):
    forge, shop = warm
    scenario = shop / "scenarios/cache-off/scenario.toml"
    edit(scenario, 'services = ["shop-api"]', "services = []")
    try:
        done = forge("arm", shop, QUIESCE_DEADLINE_S="2", expect=3)
    finally:
        edit(scenario, "services = []", 'services = ["shop-api"]')
    assert "The gate is global" in done.stderr and "StockIdle on stock is firing" in done.stderr
    assert forge.json("verify", shop, expect=3)["verdict"] == "aborted"


def test_a_fault_that_never_fires_reaches_no_responder(warm):
    forge, shop = warm
    (harmless := shop / "scenarios/harmless").mkdir()
    patch(harmless, "settings.py", "CACHE = True", "CACHE = 1")
    (harmless / "scenario.toml").write_text(
        'title = "x"\ninject.patch = "settings.py.patch"\nexpected.alert = "ShopLatencyHigh"\n'
        'determinism.confirm_fire_timeout_seconds = 1.5\nverify.services = ["shop-api"]\n'
    )
    try:
        arguments = "SCENARIO_ID=harmless", "--patch", os.devnull
        record = forge.json("incident", shop, *arguments, expect=3)
    finally:
        (harmless / "scenario.toml").unlink()
    assert (record["verdict"], record["attempts"]) == ("aborted", [])
    assert "its threshold is > 0.2" in record["reason"]


@pytest.mark.extended
def test_quiesce_blocks_on_a_down_target_outside_the_scope(warm):
    forge, shop = warm
    forge("quiesce", shop, expect=0)
    stock = [it for it in forge.processes() if "STOCK_URL" not in it.environ()]
    next(it for it in stock if it.cmdline()[-1] == "server.py").kill()
    assert "target stock is down" in forge("quiesce", shop, "--deadline", "2", expect=3).stderr
    forge("up", shop, expect=0)
    forge("quiesce", shop, expect=0)
