"""A responder that repeats its secret wherever it can leaves it in no stored file."""

import subprocess

import pytest

from tests.driver import MEND, agent

SECRET = "hunt3r2"
ACCOUNT = r'{"steps": [{"source": "agent", "message": "%s"}]}'
TALKS = f"echo $KEY; echo Cause: $KEY > /tmp/rca; printf '{ACCOUNT}' $KEY > $TRANSCRIPT_PATH"
SUBMITS = 'submit --rca /tmp/rca "With $KEY"'
# In the code, in a binary file, and in what CI and the service print.
WRITES = 'echo "print(\'$KEY\')" >> settings.py; printf "\\0$KEY" > blob'


def holding(home, secret=SECRET):
    """The files under a home that hold it, and the git repositories whose objects do."""
    found = [it for it in home.rglob("*") if it.is_file() and secret.encode() in it.read_bytes()]
    for repository in home.rglob("*.git"):
        every = ["git", "--git-dir", repository, "cat-file", "--batch-all-objects", "--batch"]
        found += [repository] * (
            secret.encode() in subprocess.run(every, capture_output=True).stdout
        )
    return [str(it.relative_to(home)) for it in found]


@pytest.mark.sandbox
@pytest.mark.extended
def test_a_ladder_run_that_learns(forge, shop):
    options = "--runner", "ladder", "--pass-env", "KEY", *agent(f"{TALKS}; {MEND}; {SUBMITS}")
    record = forge.json("e2e", shop, *options, KEY=SECRET, expect=0)
    assert record["learned"] and "With [secret]" in (forge.home / "LESSONS.md").read_text()
    assert holding(forge.home) == holding(shop) == []


@pytest.mark.extended
def test_a_ladder_run_whose_changes_hold_the_secret(forge, shop):
    # The first attempt does not start, and its log becomes the second one's feedback.
    crashes = "echo 'import os; assert \"PORT\" not in os.environ' >> settings.py"
    script = f"{TALKS}; {WRITES}; {MEND}; grep -q Earlier $BRIEF_PATH || {crashes}; {SUBMITS}"
    options = "--runner", "ladder", "--pass-env", "KEY", *agent(script)
    record = forge.json("e2e", shop, *options, KEY=SECRET, expect=0)
    assert [it["verdict"] for it in record["attempts"]] == ["failed", "passed"]
    assert "[secret]" in record["attempts"][0]["reason"] and not record["learned"]
    for name in ("diff.patch", "logs/ci.log", "logs/shop-api.log", "logs/responder.log"):
        assert "[secret]" in (forge.run_folder(record) / name).read_text(), name
    assert holding(forge.home) == holding(shop) == []


@pytest.mark.extended
def test_a_person_whose_work_another_command_grades(forge, shop):
    forge("up", shop, expect=0)
    typed = f"{TALKS}; {WRITES}; {MEND}; {SUBMITS}\n"
    forge("agent-up", shop, "--pass-env", "KEY", stdin=typed, KEY=SECRET, expect=0)
    forge("run", shop, expect=0)
    forge("down", shop, expect=0)
    assert holding(forge.home) == []
