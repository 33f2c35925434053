"""Large and odd input to the lessons commands, and what their children inherit."""

import io
import json

import pytest

from forge.lessons import log_incident
from forge.lessons.merging.driver import merge_files
from forge.lessons.search import hooks, ranking
from tests.lessons.sample import ENTRY

# Each took minutes or more where a pattern backtracked, so a relapse outlasts the tests' time-out.
ODD = {
    "empty lines": "\n" * 400_000,
    "a rule of a table": "| -" * 20_000,
    "open brackets": "[" * 100_000,
    "comment marks in one line": "a<!--" * 30_000,
}


@pytest.mark.parametrize("text", ODD.values(), ids=ODD)
def test_odd_free_text_hides_no_lesson(forge, ledger, text):
    ledger.write_text(f"# Lessons\n\n## Notes\n\n{text}x\n\n{ENTRY}")
    assert "[worker-fork-race]" in forge("context").out


def test_a_patch_of_500_files_reads_each_lesson_once(ledger, monkeypatch):
    for n in range(5):
        log_incident(f"id-{n}", "It broke", root_cause=f"src/part{n}/code.py", new=True)
    read, nearness = [], ranking._Places.nearness
    monkeypatch.setattr(ranking._Places, "nearness", lambda *it: read.append(it) or nearness(*it))
    files = [
        *(f"src/other{n}/code.py" for n in range(498)),
        "src/part3/new.py",
        "src/part1/code.py",
    ]
    patch = "".join(f"*** Update File: {it}\n" for it in files)
    said = hooks.answer({"tool_name": "apply_patch", "tool_input": {"command": patch}}, ledger)
    assert said.text.startswith("Past lessons that may bear on these files (id-1, id-3)")
    assert len(read) == 5


@pytest.mark.parametrize(
    ("event", "said"),
    [
        (b"[" * 100_000, "nested more than 100 deep"),
        (b" " * (2 << 20), "larger than 1 MB"),
        (json.dumps({"tool_input": {"file_path": "a/" * 400_000}}).encode(), ""),
    ],
    ids=["deep", "long", "a long path"],
)
def test_an_event_past_a_limit_blocks_no_tool(forge, monkeypatch, event, said):
    monkeypatch.setattr(hooks, "EVENT_MB", 1)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(event)))
    ran = forge("hook")
    assert (ran.code, ran.out) == (0, "") and said in ran.err


def test_a_check_gets_no_secret_of_forges_and_may_print_without_end(forge, project, monkeypatch):
    monkeypatch.setenv("FORGE_MODEL_KEY", "for-the-model")
    monkeypatch.setenv("FORGE_NOTIFY_URL", "json://for-notices")
    checks = [
        {"id": "env", "command": 'echo "[$FORGE_MODEL_KEY$FORGE_NOTIFY_URL]"; exit 1'},
        {"id": "endless", "command": "yes", "timeout_seconds": 0.3},
    ]
    (project / "eval.json").write_text(json.dumps({"checks": checks}))
    said = [it["findings"][0]["message"] for it in forge("check", "--json").json["checks"][-2:]]
    assert said[0].endswith("\n[]") and "ran out of time" in said[1] and len(said[1]) < 5000


def test_init_loses_no_setting_and_no_driver_of_the_users(forge, git, project):
    (path := project / ".claude/settings.json").parent.mkdir()
    path.write_text(mine := '{"env": {"A": "1"}, "env": {"B": "2"}}')
    refused = forge("init", "--hooks", "claude-code")
    assert (refused.code, path.read_text()) == (2, mine) and '"env" twice' in refused.err

    key, arguments = "merge.forge-lessons.driver", "lessons merge-driver %O %A %B"
    for driver, kept in ((f"~/bin/forge {arguments}", True), (f"/gone/forge {arguments}", False)):
        git("config", key, driver)
        forge("init")
        assert (git("config", key) == driver) == kept


def test_the_merge_driver_keeps_text_that_holds_its_own_mark(project):
    note = "A glyph \U000f0e17 of an icon font, and the words after it.\n"
    texts = {"base": ENTRY, "ours": f"{note}\n{ENTRY}", "theirs": f"{ENTRY}\n# More\n"}
    for name, text in texts.items():
        (project / name).write_text(text)
    merge_files(*(project / name for name in texts))
    assert (project / "ours").read_text() == f"{note}\n{ENTRY}\n# More\n"


def test_too_many_headings_for_one_id_are_refused_and_stay(forge, ledger):
    ledger.write_text(text := "## 2026-01-01 [again] It broke\n\nOnce more.\n\n" * 201)
    refused = forge("log", "--id", "again", "--title", "It broke")
    assert (refused.code, ledger.read_text()) == (2, text) and "201 headings" in refused.err
