"""How a preset is started. test_real_agents.py runs the agents themselves."""

import os
import subprocess

import pytest

from forge.agents.access import Access, AgentLimits
from forge.agents.responders.presets import PRESETS, from_preset
from forge.errors import BadInput


@pytest.fixture
def stand_ins(tmp_path, monkeypatch):
    """Programs with the presets' names that print their arguments, and nothing else on PATH."""
    for preset in PRESETS.values():
        (tmp_path / preset.program).write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
        (tmp_path / preset.program).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(
        "forge.agents.responders.installation.SYSTEM_PATH", str(tmp_path / "nowhere")
    )


@pytest.mark.parametrize("name", PRESETS)
def test_a_named_key_brings_its_host_and_the_model_stays_text(stand_ins, tmp_path, name):
    (key, host), model = next(iter(PRESETS[name].providers.items())), "a b; $(c)"
    agent = from_preset(name, Access(env={key: "k"}), AgentLimits(), model)
    env = {"MODEL": model, "BRIEF_PATH": os.devnull, "PATH": os.defpath, "HOME": str(tmp_path)}
    assert agent.access.hosts == ((host, 443),)
    assert f"--model={model}" in subprocess.check_output(agent.argv, env=env, text=True).split("\n")


def test_a_key_is_never_taken_unasked(stand_ins, monkeypatch):
    monkeypatch.setenv("GEMINI_API_KEY", "made-up")
    with pytest.raises(BadInput, match="--pass-env GEMINI_API_KEY"):
        from_preset("gemini", Access(), AgentLimits(), None)


def test_a_provider_that_allow_host_leaves_out_is_named_and_stays_out(stand_ins):
    def agent(*hosts):
        access = Access(env={"CODEX_API_KEY": "k"}, hosts=hosts)
        return from_preset("codex", access, AgentLimits(), None)

    left_out = agent(("docs.test", 443))
    assert "--allow-host api.openai.com" in left_out.describe()["warning"]
    assert left_out.access.hosts == (("docs.test", 443),)
    assert "warning" not in agent(("docs.test", 443), ("api.openai.com", 443)).describe()
