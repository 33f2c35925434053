import json
import subprocess

import pytest

from forge.lessons import log_incident
from tests.lessons.sample import LEDGER


def contents(project):
    paths = (path for path in project.rglob("*") if path.is_file() and ".git" not in path.parts)
    return {str(path.relative_to(project)): path.read_bytes() for path in paths}


def test_init_only_adds_and_a_second_run_adds_nothing(forge, git, project):
    mine = {
        "LESSONS.md": b"Old notes",
        "AGENTS.md": b"\xef\xbb\xbf# Ours\r\n\r\nBe kind.",
        ".gitattributes": b"*.png binary",
        "MEMORY.md": b"- [Other](other.md)\n",
        "eval.json": b'{"checks": []}',
    }
    for name, content in mine.items():
        (project / name).write_bytes(content)
    assert forge("init", "--full", "--hooks", "claude-code").code == 0
    first = contents(project)
    assert all(first[name].startswith(content) for name, content in mine.items())
    assert (first["LESSONS.md"], first["eval.json"]) == (mine["LESSONS.md"], mine["eval.json"])
    assert first["AGENTS.md"].count(b"\n") == first["AGENTS.md"].count(b"\r\n") > 10
    assert b"## 10.4 " in first["FORGE-DOCTRINE.md"]
    assert b"(memory/lessons-ledger.md)" in first["MEMORY.md"]
    assert b"`LESSONS.md` records" in first["memory/lessons-ledger.md"]
    again = forge("init", "--full", "--hooks", "claude-code", "--json").json
    assert ({step["outcome"] for step in again["steps"]}, contents(project)) == ({"kept"}, first)


def test_a_fresh_project_checks_clean_and_its_cron_line_runs(forge, project):
    cron = forge("init", "--full", "--json").json["cron"]
    assert forge("check", "--json").json["warnings"] == 0
    log_incident("leak", "Leak", blast="high (security)")
    command = ["/bin/sh", "-c", cron.split(maxsplit=5)[5]]
    done = subprocess.run(command, cwd="/", env={"PATH": "/usr/bin:/bin"}, capture_output=True)
    assert b"Errors: 0" in done.stdout
    assert b"Not tightened: lessons-orphan-recurrence has been clean only since" in done.stdout
    assert (project / ".forge/LESSONS.md.nagged_week.json").exists()


def test_a_ledger_elsewhere_gets_the_driver_and_is_named_in_the_rule(forge, git, project):
    forge("init", "--file", "team docs/[x].md")
    assert git("check-attr", "merge", "team docs/[x].md").endswith("forge-lessons")
    assert "--file 'team docs/[x].md'" in (project / "AGENTS.md").read_text()


def test_the_hook_joins_the_users_settings_and_never_blocks(forge, project, ledger):
    path = project / ".claude" / "settings.json"
    path.parent.mkdir()
    theirs = {"hooks": [{"type": "command", "command": "date"}]}
    path.write_text(json.dumps({"model": "é", "hooks": {"SessionStart": [theirs]}}))
    forge("init", "--hooks", "claude-code")
    settings = json.loads(path.read_text())
    kept, ours = settings["hooks"]["SessionStart"]
    assert (settings["model"], kept) == ("é", theirs)
    for content, shown in ((LEDGER, True), ("<<<<<<< HEAD\n", False)):
        ledger.write_text(content)
        done = subprocess.run(ours["hooks"][0]["command"], shell=True, capture_output=True)
        assert (done.returncode, b"[worker-fork-race]" in done.stdout) == (0, shown)


def test_broken_settings_stop_init_before_it_writes(forge, project):
    (project / ".claude").mkdir()
    (project / ".claude" / "settings.json").write_text("{,}")
    assert forge("init", "--hooks", "claude-code").code == 2
    assert list(contents(project)) == [".claude/settings.json"]


@pytest.mark.parametrize(
    ("agent", "file", "said"),
    [("gemini", "GEMINI.md", "forge lessons log"), ("claude-code", "CLAUDE.md", "@AGENTS.md")],
)
def test_the_rule_goes_where_the_agent_reads(forge, project, agent, file, said):
    (project / file).write_text("Mine.\n")
    for _ in range(2):
        forge("init", "--hooks", agent)
    text = (project / file).read_text()
    assert (text.startswith("Mine.\n"), text.count(said)) == (True, 1)


def test_a_file_that_leads_to_agents_md_gets_no_second_rule(forge, project):
    (project / "GEMINI.md").symlink_to("AGENTS.md")
    forge("init", "--hooks", "gemini")
    assert (project / "AGENTS.md").read_text().count("forge-lessons-rule") == 1


def test_an_earlier_hook_gains_the_tools_that_it_lacks(forge, project):
    (path := project / ".codex/hooks.json").parent.mkdir()
    old = {"matcher": "apply_patch", "hooks": [{"command": "forge lessons hook"}]}
    path.write_text(json.dumps({"hooks": {"PreToolUse": [old]}}))
    for _ in range(2):
        forge("init", "--hooks", "codex")
    first, added = json.loads(path.read_text())["hooks"]["PreToolUse"]
    assert (first, added["matcher"]) == (old, "Bash")
