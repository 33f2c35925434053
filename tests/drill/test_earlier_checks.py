"""A warm stack checks the healthy revision once for each scenario."""

import shutil

import pytest

from forge.drill import earlier_checks
from forge.usecase.loading import load_use_case
from tests.driver import MEND, agent, edit
from tests.verdict.timelines import event, timeline, typed

SCENARIO = "scenarios/cache-off/scenario.toml"


def proved_in(forge, record):
    (healthy,) = (it for it in forge.events(record) if it["kind"] == "healthy")
    return healthy.get("proved_in")


@pytest.mark.sandbox
def test_a_later_run_starts_at_the_fault_and_stands_on_its_own(warm):
    forge, shop = warm
    tell = """sed -i '1i print("the " + "answer", flush=True)' server.py"""
    first = forge.json("incident", shop, *agent(f"{MEND}; {tell}; submit"), expect=0)
    assert "the answer" in (forge.run_folder(first) / "logs/shop-api.log").read_text()
    shutil.rmtree(forge.run_folder(first))

    look = "! grep -r 'the answer' $LOGS_DIR && ! git log --all -p | grep answer"
    second = forge.json("incident", shop, *agent(f"{look} && {MEND} && submit"), expect=0)
    assert proved_in(forge, second) == first["run_id"]
    assert forge.json("verify", shop, expect=0) == second
    telemetry = [
        it["detail"]
        for run in (first, second)
        for it in run["checks"]
        if it["id"] == "telemetry_alive"
    ]
    assert telemetry[0] == telemetry[1] and "moving" in telemetry[1]


@pytest.mark.extended
def test_it_is_checked_again_after_an_error_a_change_or_for_a_seed(warm):
    forge, shop = warm

    def run(*options):
        return proved_in(forge, forge.json("incident", shop, *options, expect=0))

    run()
    assert run() and not run("--seed", 1)
    forge("arm", shop, expect=0)
    assert not run()
    edit(shop / "load.py", "import asyncio", "import asyncio  # changed")
    assert not run()
    shutil.copytree(shop / "scenarios/cache-off", shop / "scenarios/other")
    assert not run("--scenario", "other") and not run("--scenario", "cache-off")
    assert run("--scenario", "other") and run("--scenario", "cache-off")


@pytest.mark.parametrize(
    ("file", "added", "problem", "kept"),
    [
        ("load.py", "", "wrong", True),
        ("load.py", "async def audit(http): ...", None, True),
        ("load.py", "async def audit(http): ...", "a write was refused", False),
        ("stack.toml", '[data]\ncommands = [["true"]]', None, False),
        (SCENARIO, '[data]\ncommands = [["true"]]', None, False),
    ],
)
def test_no_check_is_kept_where_starting_at_the_fault_would_lose_something(
    shop, tmp_path, file, added, problem, kept
):
    (shop / file).write_text(f"{(shop / file).read_text()}\n{added}\n")
    use_case, layout = load_use_case(str(shop)), earlier_checks.Layout(tmp_path / "stack")
    events = [*timeline(journey=lambda t: (0.3, problem)), event(-1, "regressed")]
    events = typed(sorted(events, key=lambda it: it["t"]))
    earlier_checks.note(layout, use_case, scenario := use_case.scenario(None), "fault", events)
    assert (
        bool(earlier_checks.bring_back(layout, earlier_checks.key_of(use_case, scenario))) == kept
    )
