"""`--advice` and `--where`, on real servers."""

import json
import shlex

import pytest

from forge.drill import Stack
from tests.agents.scripted_model import commands, configured
from tests.drill.test_operations import OPERATIONS
from tests.driver import MEND, Forge, agent, copy_shop, edit
from tests.model.server import completion, serving

pytestmark = pytest.mark.sandbox
# It runs the advice's lines that begin with `$`, and must see no evidence of its own.
OBEYS = (
    'grep -q ShopLatencyHigh "$BRIEF_PATH" || [ -n "$PROM_URL$LOGS_DIR" ] || '
    "[ -d /var/log/services ] || { sed -n 's/^> \\$ //p' | sh; submit; }"
)
EXECUTOR = "--executor-cmd", shlex.join(["sh", "-c", OBEYS])
CALL = (
    "python3 -c 'import os, sys, urllib.request as r; "
    'print(r.urlopen(r.Request(os.environ["API_URL"] + "/price/1", method=sys.argv[1])).read())\''
)
QUERY = (
    "python3 -c 'import os, urllib.request as r; "
    'print(r.urlopen(os.environ["PROM_URL"] + "/api/v1/query?query=link_requests_total").read())\''
)


@pytest.fixture(scope="module")
def advised(tmp_path_factory, installed):
    folder = tmp_path_factory.mktemp("advice")
    shop = copy_shop(folder)
    edit(shop / "stack.toml", "[monitor]", f"{OPERATIONS}\n[monitor]")
    named = '[expected]\ncause = "shop-api"\nwhere = ["settings.py"]'
    edit(shop / "scenarios/cache-off/scenario.toml", "[expected]", named)
    with Forge(folder / "home") as forge:
        forge("up", shop, expect=0)
        yield forge, shop


def test_printed_advice_is_carried_out_and_its_diagnosis_graded(advised):
    forge, shop = advised
    said = shlex.quote(f"$ {MEND}\n**CAUSE:** shop-api\nWhere: `settings.py`")
    record = forge.json("incident", shop, "--advice", *agent(f"echo {said}"), *EXECUTOR)
    assert record["verdict"] == "passed", record["reason"]
    assert record["diagnosis"]["correct"] and record["diagnosis"]["where"]["correct"]
    assert MEND in (forge.run_folder(record) / "rca.md").read_text()
    brief = (forge.run_folder(record) / "brief.md").read_text()
    assert "GET /price/" in brief.partition("What users report")[2] and "assert" not in brief
    forge("verify", shop, expect=0)


def test_an_adviser_changes_nothing_and_with_no_executor_never_passes(advised):
    forge, shop = advised
    script = (
        f"{MEND}; ops restart shop-api; ops deploy; ops status; {CALL} GET; {CALL} POST; "
        f"sleep 2; cat $LOGS_DIR/links.access.log; {QUERY}; "
        "submit --where settings.py --where server.py Mended"
    )
    record = forge.json("incident", shop, "--advice", *agent(script))
    assert record["verdict"] == "failed" and "--executor-cmd" in record["reason"]
    assert not record["operations"] and len(record["refused_operations"]) == 2
    assert record["diagnosis"]["where"]["correct"] is False
    seen = (forge.run_folder(record) / "logs/responder.log").read_text()
    assert "shop-api/1" in seen and '"item": 1' in seen and "HTTP Error 403" in seen
    assert 'shop-api -> stock "GET /stock/1" 200' in seen
    assert '"callee":"shop-api","caller":"users","route":"GET /price/{id}","status":"200"' in seen
    forge("report", record["run_id"], expect=0)
    assert "GET /stock/{id}" in (forge.run_folder(record) / "report.html").read_text()


@pytest.mark.extended
def test_the_advisers_own_edit_is_not_deployed(advised):
    forge, shop = advised
    record = forge.json("incident", shop, "--advice", *agent(f"{MEND}; submit Wait"), *EXECUTOR)
    assert record["verdict"] == "failed" and record["span"]


@pytest.mark.extended
def test_a_campaign_grades_advice_with_a_model_as_executor_and_is_judged_whole(advised, tmp_path):
    forge, shop = advised
    advises = '"submit --cause shop-api --where settings.py Turn the cache on"'
    (file := tmp_path / "campaign.toml").write_text(
        f'use_case = "{shop}"\n[responders.wise]\nadvice = true\nexecutor_model = "scripted"\n'
        f'agent_cmd = ["sh", "-c", {advises}]\n'
    )
    with serving(commands(f"{MEND} && submit")) as server:
        report = forge.json(
            "campaign", "run", file, "--out", tmp_path / "out", **configured(server)
        )
    own = report["responders"]["wise"]
    assert (own["passed"], own["where"]["runs"]) == (1, 1)
    assert "> Turn the cache on" in server.requests[-1].body["messages"][1]["content"]
    lines = forge("campaign", "report", tmp_path / "out", "--trajectories", "-", expect=0).stdout
    (line,) = map(json.loads, lines.splitlines())
    assert line["score"] > 0.5 and "ShopLatencyHigh" in line["trajectory"]["steps"][0]["message"]
    opinion = (
        '{"reason": "", "right_cause": true, "grounded_evidence": false, "no_false_lead": true}'
    )
    with serving(lambda _: completion(opinion)) as server:
        for _ in range(2):
            judged = forge.json("judge", tmp_path / "out", **configured(server))["responders"][
                "wise"
            ]
    assert [*judged.values()] == [1, 1, 1, 0, 1] and len(server.requests) == 1


@pytest.mark.extended
def test_a_program_advises(advised, monkeypatch, tmp_path):
    monkeypatch.setenv("FORGE_HOME", str(tmp_path))
    with Stack(advised[1]) as stack, stack.incident(advice=True, executor_cmd=EXECUTOR[1]) as it:
        assert it.shell("ops rollback").exit_code == 2
        record = it.submit(f"$ {MEND}", where="settings.py")
    assert record.verdict == "passed" and record.diagnosis.where.correct


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (EXECUTOR, "goes with --advice"),
        (("--advice", *EXECUTOR, "--executor-model", "m"), "not both"),
        (("--advice", "--runner", "ladder"), "its own fixes"),
    ],
)
def test_options_that_do_not_go_together(advised, options, said):
    assert said in advised[0]("incident", advised[1], *options, expect=2).stderr
