"""The real agents, from their packages, in the sandbox with a scripted server as its one host."""

import json
import threading
from itertools import count

import pytest

from tests.agents import providers
from tests.agents.providers import CACHED, INPUT, OUTPUT
from tests.driver import MEND
from tests.environments import first_on_path, npm_modules, python_bin
from tests.model.server import Response, completion, serving

pytestmark = [pytest.mark.extended, pytest.mark.sandbox, pytest.mark.timeout(900)]


def claude():
    """Its install script would only link this file into place."""
    modules = npm_modules("@anthropic-ai/claude-code@2.1.358")
    return next(modules.glob("@anthropic-ai/claude-code-*/claude")).parent


# preset -> the folder of its program, its provider's API, its key, and its base URL
AGENTS = {
    "claude-code": (claude, providers.anthropic, "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL={}"),
    "codex": (
        lambda: npm_modules("@openai/codex@0.177.3") / ".bin",
        providers.openai_responses,
        "CODEX_API_KEY",
        "OPENAI_BASE_URL={}/v1",
    ),
    "gemini": (
        lambda: npm_modules("@google/gemini-cli@0.72.0") / ".bin",
        providers.gemini,
        "GEMINI_API_KEY",
        "GOOGLE_GEMINI_BASE_URL={}",
    ),
    "mini-swe-agent": (
        lambda: python_bin("mini-swe-agent==2.4.6"),
        providers.openai_chat,
        "OPENAI_API_KEY",
        "OPENAI_API_BASE={}/v1",
    ),
}


def run(warm, name, script, *more, verb="incident", **env):
    (forge, shop), (folder, _, key, base) = warm, AGENTS[name]
    model = "openai/scripted" if name == "mini-swe-agent" else "scripted"
    with serving(script) as server:
        done = forge(
            *(verb, shop, "--agent", name, "--model", model, "--json", *more),
            *("--env", base.format(server.origin), "--env", f"{key}=made-up-key"),
            *("--allow-host", f"127.0.0.1:{server.server_port}"),
            PATH=first_on_path(folder()),
            **env,
        )
    assert "since --allow-host leaves it out" in done.stderr
    return json.loads(done.stdout), server.requests


def after_one_reply(name, then):
    works, asked = AGENTS[name][1]("true", "true"), count()
    return lambda request: then() if request.body and next(asked) else works(request)


@pytest.mark.parametrize("name", AGENTS)
def test_it_mends_an_incident_and_its_steps_and_tokens_are_read(warm, name):
    record, requests = run(warm, name, AGENTS[name][1]("cat settings.py", f"{MEND} && submit"))
    assert record["verdict"] == "passed", record["reason"]
    first, second, _ = (json.dumps(it.body) for it in requests if it.body)
    assert "ShopLatencyHigh" in first and "CACHE = False" in second
    spent = [record[it] for it in ("tokens", "output_tokens", "cached_tokens")]
    assert spent == [3 * (INPUT + OUTPUT), 3 * OUTPUT, 3 * CACHED]
    steps = json.loads((warm[0].run_folder(record) / "transcript.json").read_text())["steps"]
    own = [it for it in steps if it["source"] == "agent"]
    assert len(own) == 3 and "CACHE = False" in own[0]["observation"]["results"][0]["content"]


@pytest.mark.parametrize("name", AGENTS)
def test_a_refusal_in_words_that_forge_does_not_know_is_an_error(warm, name):
    refusal = Response({"error": {"code": 403, "type": "odd", "message": "Not today."}}, 403)
    record, _ = run(warm, name, after_one_reply(name, lambda: refusal), "--agent-timeout", "40")
    assert record["verdict"] == "error" and "lost its provider" in record["reason"]


@pytest.mark.parametrize("name", ["claude-code", "codex"])
def test_a_provider_that_hangs_is_an_error(warm, name):
    over = threading.Event()
    script = after_one_reply(name, lambda: over.wait(120) and Response("", 500))
    record, _ = run(warm, name, script, "--agent-timeout", "12")
    over.set()
    assert record["verdict"] == "error" and "gave no answer" in record["reason"]


@pytest.mark.parametrize(
    ("lines", "limit", "said"),
    [
        (["true"], [], "exited with code 0"),
        (["python -c 'import time; time.sleep(99)'"], ["--agent-timeout", "8"], "limit of 8 s"),
        (["sleep 1"] * 30, ["--max-steps", "2"], "limit of 2 steps"),
    ],
)
def test_what_the_agent_does_itself_is_a_failure(warm, lines, limit, said):
    record, _ = run(warm, "claude-code", providers.anthropic(*lines), *limit)
    assert record["verdict"] == "failed" and said in record["reason"]


def test_mini_swe_agents_own_way_to_finish_submits(warm):
    script = providers.openai_chat(MEND, "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT")
    record, _ = run(warm, "mini-swe-agent", script)
    assert record["verdict"] == "passed", record["reason"]


def test_holmes_reads_the_monitor_and_its_advice_is_carried_out(warm):
    forge, shop = warm
    query = "execute_prometheus_instant_query", {"query": "up", "description": "Who is up"}
    look = "bash", {"command": "git log -1 --format=%s", "suggested_prefixes": ["git log"]}

    def script(request):
        done = sum(it["role"] == "assistant" for it in request.body["messages"])
        reply = completion("Done.")
        for name, given in (query, look)[done : done + 1]:
            function = {"name": name, "arguments": json.dumps(given)}
            call = {"id": f"call-{done}", "type": "function", "function": function}
            reply = completion("Looking.", "tool_calls", tool_calls=[call])
        reply.body["usage"] = {"prompt_tokens": INPUT, "completion_tokens": OUTPUT}
        reply.body["usage"]["total_tokens"] = INPUT + OUTPUT
        return reply

    with serving(script) as server:
        record = forge.json(
            *("incident", shop, "--agent", "holmes", "--model", "openai/scripted", "--advice"),
            *("--executor-cmd", f"sh -c 'grep -q Done. && {MEND} && submit'"),
            *("--env", f"OPENAI_API_BASE={server.origin}/v1", "--env", "OPENAI_API_KEY=made-up"),
            *("--allow-host", f"127.0.0.1:{server.server_port}"),
            PATH=first_on_path(python_bin("holmesgpt==0.45.0")),
        )
    assert record["verdict"] == "passed", record["reason"]
    first, second, third = (json.dumps(it.body["messages"]) for it in server.requests if it.body)
    assert "ShopLatencyHigh" in first and "__name__" in second and "Tidy the settings" in third
    assert (record["tokens"], record["attempts"][0]["model_calls"]) == (3 * (INPUT + OUTPUT), 3)
