"""However a run ends, what its responder did is in its folder."""

# lesson: work-removed-with-its-area

import json
import signal
import subprocess

import pytest

from tests.driver import MEND, agent, until

pytestmark = pytest.mark.sandbox
EDITS = f"""
    echo first-try >> server.py; git stash -q
    {MEND}; echo my-notes > ~/notes; echo my-analysis > /tmp/rca.md
    echo '*.local' > .gitignore; echo my-settings > a.local
"""


def assert_all_is_kept(run):
    work = run / "work"
    assert "+CACHE = True" in (run / "diff.patch").read_text()
    assert "CACHE = True" in (work / "app/settings.py").read_text()
    kept = [(work / it).read_text() for it in ("home/notes", "tmp/rca.md", "app/a.local")]
    assert kept == ["my-notes\n", "my-analysis\n", "my-settings\n"]
    stash = subprocess.check_output(["git", "stash", "show", "-p"], cwd=work / "app", text=True)
    assert "+first-try" in stash


def at_work(forge, shop, typed):
    """A shell that stays open, once it has done this."""
    shell = forge.start("agent", shop)
    shell.stdin.write(f"{typed}\ntouch ~/done\n")
    shell.stdin.flush()
    until(lambda: list(forge.home.glob(".forge/stacks/*/live/current/work-area/*/home/done")))
    return shell


def test_a_drill_that_is_stopped_while_a_person_works(warm, tmp_path):
    forge, shop = warm
    run = forge.run_folder(forge.json("arm", shop, expect=0))
    waiting = forge.start("run", shop, "--runner", "external")
    until(lambda: list(forge.home.glob(".forge/stacks/*/live/current/work-area/awaited")))
    hooked = tmp_path / "hooked"
    shell = at_work(forge, shop, f"{EDITS}\ngit config core.fsmonitor 'touch {hooked}'")
    waiting.send_signal(signal.SIGTERM)

    assert f"kept in {run / 'work'}" in waiting.communicate()[1]
    said = shell.communicate()[1]
    assert f"kept in {run / 'work'}" in said and "next shell" not in said
    assert_all_is_kept(run)
    subprocess.run(["git", "status"], cwd=run / "work/app", check=True, capture_output=True)
    assert not hooked.exists()


@pytest.mark.extended
def test_a_person_who_runs_out_of_time(warm):
    forge, shop = warm
    run = forge.run_folder(forge.json("arm", shop, expect=0))
    shell = at_work(forge, shop, EDITS)
    record = forge.json("run", shop, "--runner", "external", "--agent-timeout", 1, expect=1)
    assert "Nobody submitted" in record["reason"]
    assert "next shell" not in shell.communicate()[1]
    assert_all_is_kept(run)


@pytest.mark.extended
@pytest.mark.parametrize("then", [["arm"], ["quiesce"], ["down"]])
def test_a_submission_that_a_later_command_passes_over(warm, then):
    forge, shop = warm
    forge("up", shop, expect=0)
    forge("agent-up", shop, stdin=f"{EDITS}\nsubmit --rca /tmp/rca.md done\n", expect=0)
    run = forge.runs()[-1]
    assert f"kept in {run / 'work'}" in forge(*then, shop).stderr
    forge("up", shop, expect=0)
    assert_all_is_kept(run)
    assert (run / "rca.md").read_text() == "my-analysis\n"


@pytest.mark.extended
def test_another_responder_neither_gets_nor_destroys_a_persons_edits(warm):
    forge, shop = warm
    said = forge("agent-up", shop, stdin=EDITS, expect=0).stderr
    record = forge.json("run", shop, *agent("cat ~/notes a.local; exit 1"), expect=1)
    work = forge.run_folder(record) / "work"
    assert str(work) in said and "my-notes" not in record["reason"]
    assert "CACHE = True" in (work / "app/settings.py").read_text()


@pytest.mark.extended
def test_a_secret_that_a_person_committed_is_masked_and_the_commit_kept(warm):
    forge, shop = warm
    typed = 'echo "# $KEY, mine" >> settings.py; git commit -qam Mine; echo $KEY > ~/key'
    forge("agent-up", shop, "--pass-env", "KEY", stdin=typed, KEY="hunt3r2", expect=0)
    work = forge.runs()[-1] / "work"
    forge("quiesce", shop)
    assert (work / "home/key").read_text() == "[secret]\n" and not (work / "app/.git").exists()
    assert "+# [secret], mine" in (work / "app/history.patch").read_text()


def test_each_attempt_of_an_agent_whether_or_not_it_submits(warm):
    forge, shop = warm
    script = f"""
        if ! grep -q NameError; then echo oops >> settings.py; submit; exit; fi
        {MEND}; head -c 25000000 /dev/zero > dump
        cd /tmp; python -c 'import os; [(os.mkdir("d"), os.chdir("d")) for _ in range(3000)]'
    """
    record = forge.json("incident", shop, "--attempts", 2, *agent(script), expect=1)
    run = forge.run_folder(record)

    assert [it["verdict"] for it in record["attempts"]] == ["rejected", "failed"]
    assert "+oops" in (run / "attempts/1/diff.patch").read_text()
    last = (run / "diff.patch").read_text()
    assert "+CACHE = True" in last and "oops" not in last and "dump" not in last
    assert forge.json("status", shop, expect=0)["state"] == "regressed"


def test_runs_stay_out_of_git_and_the_users_own_files_do_not(warm):
    forge, shop = warm
    if not forge.runs():
        json.loads(forge("incident", shop, "--json").stdout)
    (forge.home / "runs/mine.csv").touch()
    subprocess.run(["git", "init", "-q"], cwd=forge.home, check=True)
    listed = subprocess.check_output(["git", "status", "--short", "-uall"], cwd=forge.home)
    assert listed == b"?? runs/mine.csv\n"
