"""From a git repository with a past fix, through `init` and `scenario add`, to a verdict."""

import re
import shlex
from types import SimpleNamespace

import pytest

from tests.authoring.team import Team
from tests.driver import Forge, edit

LOOK_AND_MEND = """
git log --all --format='%an: %s'; ls -A . tests; git cat-file --batch-all-objects --batch
cat "$LOGS_DIR"/*
python -c "import urllib.request as u; print(u.urlopen('$PROM_URL/api/v1/rules').read())"
AGE='floor((time()-max(change_timestamp_seconds))/300)'
python -c "import urllib.request as u; print(u.urlopen('$PROM_URL/api/v1/query?query=$AGE').read())"
sed -i 's/name.title()/str(name).title()/' greeting.py; submit
"""


@pytest.fixture(scope="module")
def replay(tmp_path_factory, installed):
    folder = tmp_path_factory.mktemp("replay")
    team = Team(folder / "greeter")
    fix, use_case = team.live_through_an_outage(), team.root / "drills"
    with Forge(folder / "home") as forge:
        forge("init", use_case, "--source", team.root, "--command", "python3 server.py", expect=0)
        forge("doctor", use_case, expect=0)
        forge("up", use_case, expect=0)
        adding = ["--fix-commit", fix[:8], "--alert", "ErrorRateHigh"]
        forge("scenario", "add", use_case, "last-month", *adding, expect=0)
        scenario = use_case / "scenarios/last-month/scenario.toml"
        edit(scenario, "sustained_clear_seconds = 5", "sustained_clear_seconds = 1.5")
        yield SimpleNamespace(forge=forge, use_case=use_case, scenario=scenario)


@pytest.mark.sandbox
@pytest.mark.extended
def test_an_agent_that_sees_nothing_of_the_fix_gets_a_verdict(replay):
    agent = shlex.join(["sh", "-c", LOOK_AND_MEND])
    record = replay.forge.json("incident", replay.use_case, "--agent-cmd", agent)
    assert record["verdict"] == "passed", record["reason"]
    assert "edge_journeys_total" in record["checks"][6]["detail"]
    seen = (replay.forge.run_folder(record) / "logs/responder.log").read_text()
    assert "Web Team: Greet people by name\nWeb Team: Greet visitors\n" in seen
    assert "test_named.py" in seen and "has no attribute 'title'" in seen
    assert '"file":"rules.yml"' in seen
    # However old its commit, the newest deploy is ten minutes old.
    assert re.search(r'"value":\[[\d.]+,"2"]', seen)
    for later in ("stranger", "no name", "test_anonymous", "POSTMORTEM", "TOKEN", "stack.toml"):
        assert later not in seen


@pytest.mark.extended
def test_a_fault_that_never_pages_is_set_against_the_threshold(replay):
    edit(replay.scenario, '"ErrorRateHigh"', '"LatencyHigh"')
    edit(replay.scenario, "fire_timeout_seconds = 34", "fire_timeout_seconds = 1")
    record = replay.forge.json("incident", replay.use_case, expect=3)
    assert record["verdict"] == "aborted"
    peak = re.search(r"peaked at ([\d.e-]+); its threshold is > 0.25\.", record["reason"])
    assert peak and float(peak[1]) > 0, record["reason"]


@pytest.mark.extended
def test_an_old_revision_is_started_and_tested_in_its_own_way(forge, tmp_path):
    team, case = Team(tmp_path / "greeter"), tmp_path / "case"
    fix = team.live_through_an_outage()
    team.git("mv", "server.py", "main.py")
    team.commit("Rename the server", {})
    forge("init", case, "--source", team.root, "--command", "python main.py", expect=0)
    forge("scenario", "add", case, "old", "--fix-commit", fix, "--alert", "ErrorRateHigh", expect=0)
    with (case / "scenarios/old/scenario.toml").open("a") as file:
        file.write('[services.greeter]\ncommand = ["sh", "-c", "exec python $OLD"]\n')
        file.write('env = { OLD = "server.py" }\n[ci]\ncommands = [["true"], ["true"]]\n')
    record = forge.json("e2e", case)
    assert record["verdict"] == "passed", record["reason"]
    assert record["checks"][0]["detail"].startswith("2 commands")
