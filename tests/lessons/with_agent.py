"""Runs in the sandbox: a real agent at work in a project that has lessons, on a scripted model.

Prints, for each request to the model, how often each lesson's fix was in it.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

from forge.agents.responders.presets import GEMINI_SETTINGS
from tests.agents.test_real_agents import AGENTS
from tests.model.server import serving

PROJECT = Path("/tmp/my project")
NEW = str(PROJECT / "db/migrations/0043.py")
FAILS = "echo Error: QueuePool limit reached, connection timed out >&2; exit 1"
PASSES = "echo QueuePool limit reached, connection timed out"
FORBIDDEN = "mkdir --parents /tmp/made; echo ran >> /tmp/ran"
PATCH = "*** Begin Patch\n*** Add File: db/migrations/0043.py\n+x\n*** End Patch"
WORK = {
    "claude-code": (
        "claude --print --dangerously-skip-permissions --model scripted work",
        ("Write", {"file_path": NEW, "content": "x"}),
    ),
    "codex": (
        "codex exec --dangerously-bypass-approvals-and-sandbox --dangerously-bypass-hook-trust"
        " --config=openai_base_url=$OPENAI_BASE_URL --model gpt-5.5 work",
        ("apply_patch", PATCH),
    ),
    "gemini": (
        "gemini --yolo --model scripted --prompt=work",
        ("write_file", {"file_path": NEW, "content": "x"}),
    ),
}
SETUP = """set -e
mkdir -p db/migrations ~/.gemini ~/.codex
git init -q
printf '[projects."%s"]\\ntrust_level = "trusted"\\n' "$PWD" > ~/.codex/config.toml
echo "$2" > ~/.gemini/settings.json
forge lessons init --hooks "$1"
forge lessons log --id lock --title "A new column locked the orders" --fix "Fill it in batches." \\
  --root-cause "db/migrations/0042.py rewrote the table"
forge lessons log --id pool --title "Connection pool exhausted" --fix "Close each session." \\
  --root-cause "QueuePool limit reached, as sessions leaked"
forge lessons log --id deep --title "A typo made a tree" --fix "Name one folder." \\
  --prevention 'Never run `mkdir --parents`.'
"""

if __name__ == "__main__":
    name = sys.argv[1]
    (_, provider, key, base), (command, edit) = AGENTS[name], WORK[name]
    PROJECT.mkdir()
    how = {"cwd": PROJECT, "check": True, "stdin": subprocess.DEVNULL, "stdout": sys.stderr}
    subprocess.run(["sh", "-c", SETUP, "setup", name, GEMINI_SETTINGS], **how)
    with serving(provider(edit, PASSES, FAILS, FAILS, FORBIDDEN, FORBIDDEN)) as server:
        env = os.environ | dict([base.format(server.origin).split("=")]) | {key: "made-up-key"}
        subprocess.run(command, shell=True, env=env, timeout=150, **how)
    sent = [json.dumps(it.body) for it in server.requests if it.body]
    assert "State the root cause" in sent[0], "the rule did not reach the model"
    assert Path("/tmp/ran").read_text() == "ran\n", "it was to be held once, and then to run"
    fixes = "in batches", "Close each", "Name one folder"
    print(json.dumps([[it.count(fix) for fix in fixes] for it in sent]))
