"""When a run goes wrong for a reason of the machine's or the files', its message names that."""

import json
import shutil
import subprocess
import sys
import time

import pytest

from tests.driver import edit, until

pytestmark = [pytest.mark.extended, pytest.mark.alone]
SCENARIO = "scenarios/cache-off/scenario.toml"


def result(child):
    out, err = child.communicate()
    assert "Traceback" not in err, err
    document = json.loads(out)
    return document.get("verdict"), document.get("reason") or document["error"]


@pytest.mark.parametrize("after", ["regressed", "deployed"])
def test_a_killed_supervisor(forge, shop, after):
    edit(shop / "rules.yml", "for: 200ms", "for: 3s")
    child = forge.start("e2e", shop, "--json", "--soak", "20")
    forge.await_event(after)
    for process in forge.matching("supervisor.daemon"):
        process.kill()
    verdict, reason = result(child)
    assert verdict == "error" and "supervisor" in reason


@pytest.mark.parametrize("after", ["healthy", "armed", "deployed"])
def test_a_home_that_is_deleted(forge, shop, after):
    child = forge.start("e2e", shop, "--json", "--soak", "20")
    forge.await_event(after)
    started = forge.processes()
    for name in (".forge", "runs"):
        shutil.rmtree((forge.home / name).rename(forge.home.with_name(f"gone{name}")), True)
    assert f"{forge.home} was deleted" in result(child)[1]
    until(lambda: not any(it.is_running() and it.status() != "zombie" for it in started), 30)


def test_a_starved_machine(forge, shop):
    work = "        [hash((n, n)) for n in range(60_000)]\n"
    edit(shop / "app/server.py", "    def do_GET(self):\n", f"    def do_GET(self):\n{work}")
    forge("up", shop, expect=0)
    # Linux shares the CPU out among sessions.
    hog = [sys.executable, "-c", "import signal; signal.alarm(120)\nwhile 1: pass"]
    hogs = [subprocess.Popen(hog, start_new_session=True) for _ in range(12)]
    try:
        verdict, reason = result(forge.start("incident", shop, "--json"))
    finally:
        for child in hogs:
            child.kill()
            child.wait()
    assert verdict == "error" and "too busy" in reason


@pytest.mark.parametrize("after", ["regressed", "deployed"])
def test_one_stall_outside_the_window_is_survived(forge, shop, after):
    edit(shop / "rules.yml", "for: 200ms", "for: 4s\n        keep_firing_for: 6s")
    edit(shop / SCENARIO, "max_clear_seconds = 4", "max_clear_seconds = 20")
    child = forge.start("e2e", shop, "--json")
    forge.await_event(after)
    time.sleep(0.7)
    stalled = forge.processes()
    for process in stalled:
        process.suspend()
    time.sleep(2.5)
    for process in stalled:
        process.resume()
    assert result(child) == ("passed", "Every check held.")


def test_forges_own_restart_is_not_the_peak(forge, shop):
    errors = (
        'sum(rate(edge_journeys_total{result="error"}[1s])) / sum(rate(edge_journeys_total[1s]))'
    )
    edit(shop / "rules.yml", "rate(shop_seconds_sum[1s]) / rate(shop_seconds_count[1s])", errors)
    edit(shop / SCENARIO, "timeout_seconds = 15", "timeout_seconds = 4")
    edit(shop / "rules.yml", "for: 200ms", "for: 3s")
    assert "peaked at 0; its threshold" in result(forge.start("e2e", shop, "--json"))[1]


def test_too_many_rules(forge, shop):
    expr = 'max_over_time(sum by (le) (rate({{__name__=~".+_count",n!="{}"}}[5m]))[1h:10ms]) < 0'
    rules = [{"alert": f"A{n}", "expr": expr.format(n)} for n in range(2000)]
    (shop / "many.yml").write_text(json.dumps({"groups": [{"name": "all", "rules": rules}]}))
    edit(shop / "stack.toml", '["rules.yml"]', '["rules.yml", "many.yml"]')
    _, reason = result(forge.start("e2e", shop, "--json", QUIESCE_DEADLINE_S="10"))
    assert "2,003 rules" in reason and "[monitor] alerts" in reason


@pytest.mark.sandbox
def test_a_home_that_becomes_read_only(forge, shop):
    wait = 'until grep -qs deployed "$0"/runs/*/timeline.jsonl; do sleep 0.1; done'
    shut = 'for it in "$0/runs" "$0/.forge"; do mount -o bind,ro "$it" "$it"; done'
    script = f'({wait}; {shut}) & exec "$@"'
    forge.prefix = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, str(forge.home)]
    _, reason = result(forge.start("e2e", shop, "--json", "--soak", "20"))
    assert "became read-only" in reason and forge.processes() == []
