"""The hooks that `init` writes, called by the real agents."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from forge.agents.responders.presets import PRESETS
from forge.stack.sandbox.bubblewrap import bubblewrap
from forge.stack.sandbox.policy import Mount, Policy
from tests.agents.test_real_agents import AGENTS
from tests.environments import ROOT

pytestmark = [pytest.mark.extended, pytest.mark.sandbox, pytest.mark.timeout(900)]


@pytest.mark.parametrize("name", ["claude-code", "codex", "gemini"])
def test_each_lesson_reaches_the_model_at_its_moment(tmp_path, project, name):
    folder = AGENTS[name][0]()
    shown = [ROOT, Path(sys.prefix), Path(sys.base_prefix), folder.parent]
    path = [str(folder), str(Path(sys.executable).parent)]
    env = {**PRESETS[name].env, "PYTHONPATH": f"{ROOT}:{ROOT / 'src'}"}
    policy = Policy(project, tmp_path, list(map(Mount.in_place, shown)), path, env=env)
    sandbox = replace(bubblewrap(), hidden=())
    launch = sandbox.launch(policy, [sys.executable, "-m", "tests.lessons.with_agent", name])
    done = subprocess.run(launch.argv, env=launch.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    # At the start; then after an edit, a command that passes, one that fails, and that again.
    # Then after a command that a lesson forbids, and that again.
    counts = [[1, 1, 1], [2, 1, 1], [2, 1, 1], [2, 2, 1], [2, 2, 1], [2, 2, 2], [2, 2, 2]]
    assert json.loads(done.stdout) == counts, done.stderr
