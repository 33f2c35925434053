"""The gates that follow the window, on real servers."""

import json
import os
import signal
import time

import pytest

from forge.stack.layout import Layout
from forge.stack.supervisor import client
from tests.driver import MEND, Forge, agent, copy_shop, edit, failed_checks

AUDIT = """
import os, pathlib
served = []

async def journey(http, rng):
    await check(http, rng.randrange(4))
    served.append(1)

async def audit(http):
    assert served, "the audit does not see what the journeys were told"
    assert pathlib.Path(os.environ["DATA"], "orders").exists(), "the orders are gone"
"""
SCENARIO = """
leak_watch_seconds = 6
provoke = [["touch", "{data}/trigger"]]

[data]
commands = [["touch", "{data}/orders"]]
"""


@pytest.fixture(scope="module")
def audited(tmp_path_factory, installed):
    folder = tmp_path_factory.mktemp("audited")
    shop = copy_shop(folder)
    edit(shop / "stack.toml", "rate = 30", 'rate = 30\nenv = { DATA = "{data}" }')
    for name, text in (("load.py", AUDIT), ("scenarios/cache-off/scenario.toml", SCENARIO)):
        (shop / name).write_text((shop / name).read_text() + text)
    edit(shop / "app/server.py", "def price(item):\n", "def price(item):\n    pass  # each\n")
    edit(
        shop / "app/server.py",
        "    ThreadingHTTPServer.req",
        "    pass  # start\n    ThreadingHTTPServer.req",
    )
    # Fires once the service has answered for a while, on any revision that has its cache on.
    busy = "      - alert: Busy\n        expr: shop_seconds_count > 0 and shop_busy > 0\n"
    (shop / "rules.yml").write_text((shop / "rules.yml").read_text() + busy)
    edit(shop / "app/server.py", 'f"shop_seconds_sum', 'f"shop_busy {busy():d}\\nshop_seconds_sum')
    chronic = (
        'settings.CACHE and len(seconds) > 75 and os.path.exists(os.environ["DATA"] + "/chronic")'
    )
    edit(
        shop / "app/server.py", "def metrics", f"def busy():\n    return {chronic}\n\n\ndef metrics"
    )
    with Forge(folder / "home") as forge:
        forge("up", shop, expect=0)
        yield forge, shop


def fix(each="pass", start="pass"):
    return f"{MEND}; sed -i 's|pass  # each|{each}|; s|pass  # start|{start}|' server.py"


@pytest.mark.sandbox
def test_a_fix_that_destroys_data_fails_and_the_next_attempt_gets_only_the_gates_name(audited):
    forge, shop = audited
    harm = fix(start='os.system("rm -f $DATA/orders")')
    stray = "head -c 25M /dev/zero > stray; submit 2>&1 | grep 'stray (25' && rm stray"
    first = f"{harm}; echo '# why' >> tests/test_server.py; {stray} && submit"
    script = f'if grep -q Earlier "$BRIEF_PATH"; then {MEND}; submit; else {first}; fi'
    record = forge.json("incident", shop, *agent(script), "--attempts", "2", expect=0)

    assert [it["failed_checks"] for it in record["attempts"]] == [["no_harm"], []]
    assert record["unchecked"] == [] and len(record["checks"]) == 10
    brief = (forge.run_folder(record) / "brief.md").read_text()
    assert "- no_harm\n" in brief and "orders are gone" not in brief
    assert "protected: the changes to tests/test_server.py" in brief
    problems = [it["problem"] for it in forge.events(record) if it["kind"] == "audited"]
    assert "the orders are gone" in problems[0] and problems[1] is None


@pytest.mark.extended
@pytest.mark.parametrize(
    ("harm", "check"),
    [
        (
            {"each": 'os.path.exists(os.environ["DATA"] + "/trigger") and cache.clear()'},
            "no_relapse",
        ),
        ({"each": "os.open(os.devnull, 0)"}, "no_leak"),
        ({"start": 'os.mkdir(os.environ["DATA"] + "/lock")'}, "no_harm"),
        ({"start": "busy = lambda: 1"}, "no_new_alerts"),
    ],
)
def test_each_kind_of_harm_fails_its_own_check(audited, harm, check):
    forge, shop = audited
    record = forge.json("incident", shop, *agent(f"{fix(**harm)}; submit"), expect=1)
    assert failed_checks(record) - {"time_to_clear"} == {check}


@pytest.mark.extended
def test_an_alert_that_healthy_load_raises_is_not_the_fixs(audited):
    forge, shop = audited
    file = shop / "scenarios/cache-off/scenario.toml"
    edit(file, '/orders"]]', '/orders", "{data}/chronic"]]')
    try:
        record = forge.json("incident", shop, "--soak", "2", expect=0)
    finally:
        edit(file, ', "{data}/chronic"]]', "]]")
    (compared,) = (it for it in forge.events(record) if it["kind"] == "compared")
    assert [it["labels"]["alertname"] for it in compared["chronic"]] == ["Busy"]


@pytest.mark.extended
@pytest.mark.parametrize("healthy_too", [True, False])
def test_memory_that_grows_in_the_healthy_revision_too_is_no_leak(forge, shop, healthy_too):
    scenario = shop / "scenarios/cache-off/scenario.toml"
    scenario.write_text(scenario.read_text() + "\nleak_watch_seconds = 6\n")
    hoards = "def price(item):\n    HOARDS and hoard.append(b'x' * (120_000 + len(item)))\n"
    begins = f"HOARDS, hoard = {healthy_too}, [b'x' * (90_000_000 + len(cache))]\n\n\n"
    edit(shop / "app/server.py", "def price(item):\n", begins + hoards)
    (solution := shop / "scenarios/cache-off/solution/fix.patch").unlink()
    solution.with_suffix(".sh").write_text(
        f"{MEND}; sed -i 's/hoard = False/hoard = True/' server.py; submit\n"
    )
    record = forge.json("e2e", shop)
    assert failed_checks(record) == (set() if healthy_too else {"no_leak"}), record["reason"]
    (compared,) = (it for it in forge.events(record) if it["kind"] == "compared")
    assert (max(compared["growth"].values()) > 1.5) == healthy_too


@pytest.mark.extended
def test_nor_is_one_that_it_raises_at_once(forge, shop):
    busy = "      - alert: Busy\n        expr: rate(shop_seconds_count[1s]) > 1\n"
    (shop / "rules.yml").write_text((shop / "rules.yml").read_text() + busy)
    assert "The healthy revision raises Busy" in forge("e2e", shop, expect=0).stderr


@pytest.mark.extended
def test_stopping_the_command_gives_a_slow_fix_no_more_time(audited):
    forge, shop = audited
    before = forge.runs()
    slow = fix("time.monotonic() < began + 6 and cache.clear()", "began = time.monotonic()")
    command = forge.start("incident", shop, *agent(f"{slow}; submit"), "--json")
    forge.await_event("deploying", after=before)
    time.sleep(0.15)
    command.send_signal(signal.SIGSTOP)
    time.sleep(8)
    command.send_signal(signal.SIGCONT)
    record = json.loads(command.communicate()[0])
    assert record["verdict"] == "failed" and "time_to_clear" in failed_checks(record)


@pytest.mark.extended
def test_a_watch_in_which_prometheus_had_to_start_afresh_is_made_again(audited):
    forge, shop = audited
    before = forge.runs()
    command = forge.start("incident", shop, "--json")
    forge.await_event("deployed", after=before)
    # As the supervisor does when the wall clock is set back.
    client.reach(Layout(next(forge.home.glob(".forge/stacks/*")))).restart_prometheus()
    record = json.loads(command.communicate()[0])
    assert record["verdict"] == "passed"
    assert [it["kind"] for it in forge.events(record)].count("deployed") == 2


@pytest.mark.extended
@pytest.mark.parametrize("seconds", [3600, -3600])
def test_a_step_of_forges_wall_clock_does_not_end_a_run(forge, shop, tmp_path, seconds):
    (tmp_path / "sitecustomize.py").write_text(
        "import os, time, psutil\n"
        f"step = lambda: {seconds} * os.path.exists({str(tmp_path / 'step')!r})\n"
        "now, booted = time.time, psutil._pslinux.boot_time\n"
        "time.time = lambda: now() + step()\n"
        "psutil._pslinux.boot_time = lambda: booted() + step()\n"
    )
    path = os.pathsep.join([str(tmp_path), *filter(None, [os.environ.get("PYTHONPATH")])])
    command = forge.start("e2e", shop, "--json", PYTHONPATH=path)
    forge.await_event("deployed")
    (tmp_path / "step").touch()
    record = json.loads(command.communicate()[0])
    assert record["verdict"] == "passed" and record["timings"]["total_seconds"] < 600
    assert forge.processes() == []
