"""External agents and the built-in one, on the real stack."""

import json
import shlex

import pytest

from tests.agents.scripted_model import commands, configured
from tests.driver import MEND, agent
from tests.model.server import Response, serving


def transcript(forge, record):
    return json.loads((forge.run_folder(record) / "transcript.json").read_text())


@pytest.mark.sandbox
def test_a_second_attempt_starts_afresh_and_is_told_what_failed(warm):
    forge, shop = warm
    steps = [{"source": "agent", "message": "hm", "metrics": {"prompt_tokens": 40}}]
    script = f"""
        echo {shlex.quote(json.dumps({"steps": steps}))} > "$TRANSCRIPT_PATH"
        if grep -q 'NameError' ; then {MEND}; else echo oops >> settings.py; fi
        submit
    """
    record = forge.json("incident", shop, "--attempts", "2", *agent(script), expect=0)

    assert [(it["tier"], it["verdict"]) for it in record["attempts"]] == [
        (2, "rejected"),
        (2, "passed"),
    ]
    assert record["tokens"] == 80 and not (forge.home / "skills").exists()
    kept = transcript(forge, record)
    assert kept["schema_version"] == "ATIF-v1.7"
    assert [step["step_id"] for step in kept["steps"]] == [1, 2]


@pytest.mark.parametrize(
    ("script", "limit", "verdict", "said"),
    [
        (f"{MEND}; sleep 60", ["--agent-timeout", "1"], "failed", "limit of 1 s"),
        ("echo 503 from provider; exit 75", [], "error", "503 from provider"),
        ("yes", [], "failed", "MB of output"),
        (
            "python -c 'import time; x = b\"x\" * 200_000_000; time.sleep(60)'",
            ["--max-memory-mb", "100"],
            "failed",
            "100 MB of memory",
        ),
    ],
)
@pytest.mark.sandbox
def test_an_agent_that_does_not_submit(warm, script, limit, verdict, said):
    forge, shop = warm
    record = forge.json("incident", shop, *agent(script), *limit)
    assert record["verdict"] == verdict and said in record["reason"]


@pytest.mark.sandbox
def test_the_built_in_agent_and_the_judge(warm):
    forge, shop = warm
    script = commands(
        "env; git log -p", f"{MEND}; echo Cache off > /tmp/rca; submit --rca /tmp/rca"
    )
    with serving(script) as server:
        record = forge.json("incident", shop, "RUNNER=model", expect=0, **configured(server))

    seen = server.requests[-1].text
    assert "+CACHE = False" in seen and configured(server)["FORGE_MODEL_KEY"] not in seen
    assert (record["tokens"], record["attempts"][0]["model_calls"]) == (20, 2)
    assert transcript(forge, record)["steps"][1]["tool_calls"][0]["function_name"] == "shell"

    opinion = {"right_cause": True, "grounded_evidence": False, "no_false_lead": True}
    with serving(lambda request: json.dumps(opinion)) as server:
        judged = forge.json("judge", record["run_id"], expect=0, **configured(server))
    asked = json.loads(server.requests[0].text)
    assert asked["analysis"] == "Cache off"
    assert asked["reference"] == (shop / "scenarios/cache-off/root-cause.md").read_text()
    assert judged.items() >= (opinion | {"label": "model-judged"}).items()
    assert forge.json("verify", shop, expect=0) == record


@pytest.mark.extended
def test_the_built_in_agent_stops_at_its_step_limit(warm):
    forge, shop = warm
    with serving(commands("true")) as server:
        limited = "--model", "scripted", "--max-steps", "3"
        record = forge.json("incident", shop, *limited, expect=1, **configured(server))
    assert len(server.requests) == 3 and "out of steps" in record["reason"]


@pytest.mark.sandbox
@pytest.mark.parametrize(
    ("said", "verdict"),
    [
        ("Unknown field in messages.", "error"),
        pytest.param("The maximum context length is 8.", "failed", marks=pytest.mark.extended),
    ],
)
def test_a_refused_request_is_the_models_failure_only_if_it_earned_it(warm, said, verdict):
    forge, shop = warm
    answers = iter(["On it \ud83d", Response({"error": {"message": f"{said} \ud83d"}}, 400)])
    with serving(lambda _: next(answers)) as server:
        record = forge.json("incident", shop, "RUNNER=model", **configured(server))
    assert (record["verdict"], record["tokens"]) == (verdict, 10) and said in record["reason"]


@pytest.mark.sandbox
def test_a_refused_key_is_an_error_and_the_ladder_asks_a_person(warm):
    forge, shop = warm
    with serving(lambda request: Response({"error": {"message": "bad key"}}, 401)) as server:
        record = forge.json("auto", shop, expect=3, **configured(server))
    assert record["verdict"] == "error"
    assert [entry["id"] for entry in forge.json("review", "list")] == [record["review_id"]]
