"""`forge mcp`, with the SDK's own client."""

import json
import subprocess
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.drill.test_advice import CALL, EXECUTOR
from tests.driver import MEND, edit, until
from tests.environments import python_bin

pytestmark = [pytest.mark.extended, pytest.mark.sandbox]


def converse(forge, shop, *calls, flags=()):
    client = [
        python_bin(".[mcp]", "mcp==2.4.1") / "python",
        Path(__file__).with_name("mcp_client.py"),
    ]
    said = subprocess.check_output(
        [*client, shop, *flags], input=json.dumps(calls), text=True, env=forge.env
    )
    until(lambda: not forge.processes(), 15)
    tools, *answers = map(json.loads, said.splitlines())
    assert tools == ["brief", "shell", "promql", "logs", "submit"]
    return answers, [json.loads((it / "record.json").read_text()) for it in forge.runs()]


def test_from_the_brief_to_a_verdict(forge, shop):
    hostile = "'; touch /tmp/ran #"
    (brief, up, wrong, logs, missing, _, ran, _, refused, verdict, late, again), (record,) = (
        converse(
            *(forge, shop),
            ("brief", {}),
            ("promql", {"query": 'up{service="stock"}', "seconds": 2}),
            ("promql", {"query": hostile}),
            ("logs", {"service": "shop-api"}),
            ("logs", {"service": hostile}),
            ("logs", {"containing": hostile}),
            ("shell", {"command": "ls /tmp/ran"}),
            ("shell", {"command": MEND}),
            ("submit", {"cause": "nobody"}),
            ("submit", {"note": "Cache on"}),
            ("shell", {"command": "true"}),
            ("submit", {}),
        )
    )
    assert "ShopLatencyHigh" in brief[1] and '"matrix"' in up[1] and "parse error" in wrong[1]
    assert "== shop-api.log" in logs[1] and "stock.log" in missing[1] and "No such file" in ran[1]
    assert refused[0] and "nobody" in refused[1] and late[0] and "ended as passed" in late[1]
    assert verdict == again and (told := json.loads(verdict[1]))["score"] == record["score"]
    assert (told["verdict"], told["checks"]) == ("passed", record["checks"])
    assert record["attempts"][0]["note"] == "Cache on" and record["responder"]["agent"] == "mcp"
    steps = json.loads((forge.run_folder(record) / "transcript.json").read_text())["steps"][1:]
    called = [it["tool_calls"][0]["function_name"] for it in steps]
    assert called == [*["promql"] * 2, *["logs"] * 3, *["shell"] * 2, "submit"]
    assert steps[5]["observation"]["results"][0]["content"] == ran[1]


def test_an_adviser_only_reads_and_its_advice_is_carried_out(forge, shop):
    (brief, refused, verdict), (record,) = converse(
        *(forge, shop),
        ("brief", {}),
        ("shell", {"command": f"echo broken > server.py; {CALL} POST"}),
        ("submit", {"note": f"$ {MEND}"}),
        flags=("--advice", *EXECUTOR),
    )
    assert "How to advise" in brief[1] and "HTTP Error 403" in refused[1]
    assert json.loads(verdict[1])["verdict"] == record["verdict"] == "passed"


def test_a_client_that_goes_away_in_a_command_leaves_a_record_and_no_process(forge, shop):
    _, (record,) = converse(forge, shop, ("brief", {}), ("abandon", {"command": "sleep 100"}))
    assert record["verdict"] == "failed" and "no submission" in record["reason"]


def test_a_client_that_only_connects_spends_no_run(forge, shop):
    assert converse(forge, shop) == ([], [])


def test_a_fault_that_does_not_page_has_no_score(forge, shop):
    scenario = shop / "scenarios/cache-off/scenario.toml"
    edit(scenario, "[inject]", '[inject]\nafter_start = [["false"]]')
    (brief, verdict), (record,) = converse(forge, shop, ("brief", {}), ("submit", {}))
    told = json.loads(verdict[1])
    assert brief[0] and told["score"] is None and told["verdict"] == record["verdict"] != "failed"


@pytest.mark.skipif(bool(find_spec("mcp")), reason="the SDK is installed here")
def test_without_the_sdk_the_extra_is_named(forge):
    assert ".[mcp]" in forge("mcp", "bookshelf", expect=2).stderr
