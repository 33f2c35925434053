"""The presets. mini-swe-agent is the real one, from its package; the others are only started."""

import json
import os
import subprocess
import sys

import pytest

from forge import home
from forge.agents.access import Access, AgentLimits
from forge.agents.presets import PRESETS, from_preset
from forge.errors import BadInput
from tests.agents.scripted_model import commands
from tests.driver import MEND
from tests.model.server import Response, serving

MINI = "mini-swe-agent==2.4.6"


@pytest.fixture
def stand_ins(tmp_path, monkeypatch):
    """Programs with the presets' names that print their arguments, and nothing else on PATH."""
    for preset in PRESETS.values():
        (tmp_path / preset.program).write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
        (tmp_path / preset.program).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr("forge.agents.access.SYSTEM_PATH", str(tmp_path / "nowhere"))


@pytest.mark.parametrize("name", PRESETS)
def test_a_named_key_brings_its_host_and_the_model_stays_text(stand_ins, name):
    (key, host), model = next(iter(PRESETS[name].providers.items())), "a b; $(c)"
    agent = from_preset(name, Access(env={key: "k"}), AgentLimits(), model)
    env = {"MODEL": model, "BRIEF_PATH": os.devnull, "PATH": os.defpath}
    assert agent.access.hosts == ((host, 443),)
    assert f"--model={model}" in subprocess.check_output(agent.argv, env=env, text=True).split("\n")


def test_a_key_is_never_taken_unasked(stand_ins, monkeypatch):
    monkeypatch.setenv("GEMINI_API_KEY", "made-up")
    with pytest.raises(BadInput, match="--pass-env GEMINI_API_KEY"):
        from_preset("gemini", Access(), AgentLimits(), None)


@pytest.fixture(scope="module")
def mini():
    """A PATH that has the real mini-swe-agent on it."""
    venv = home.cache() / "test-envs" / MINI.replace("==", "-")
    if not (venv / "bin/mini-swe-agent").exists():
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
        pip = [sys.executable, "-m", "pip", "--python", venv / "bin/python"]
        subprocess.run([*pip, "install", "--quiet", MINI], check=True)
    return f"{venv}/bin:{os.environ['PATH']}"


def run_mini(warm, path, server):
    forge, shop = warm
    return forge.json(
        *("incident", shop, "--agent", "mini-swe-agent", "--model", "openai/scripted"),
        *("--env", f"OPENAI_API_BASE={server.url}", "--env", "OPENAI_API_KEY=made-up-key"),
        *("--allow-host", f"127.0.0.1:{server.server_port}"),
        PATH=path,
    )


@pytest.mark.extended
@pytest.mark.timeout(900)
def test_the_real_mini_swe_agent_mends_an_incident(warm, mini):
    done = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"
    with serving(commands("cat settings.py", f"{MEND} && submit", done, tool="bash")) as server:
        record = run_mini(warm, mini, server)
    assert record["verdict"] == "passed", record["reason"]
    assert (
        "ShopLatencyHigh" in server.requests[0].text and "CACHE = False" in server.requests[1].text
    )
    transcript = json.loads((warm[0].run_folder(record) / "transcript.json").read_text())
    assert transcript["agent"]["name"] == "mini-swe-agent" and record["tokens"] == 30


@pytest.mark.extended
@pytest.mark.timeout(900)
def test_a_key_refused_to_the_real_mini_swe_agent_is_an_error(warm, mini):
    with serving(lambda request: Response({"error": {"message": "bad key"}}, 401)) as server:
        record = run_mini(warm, mini, server)
    assert record["verdict"] == "error", record["reason"]
