"""An edit or a command that does what a lesson warns against is held, once."""

import json
import subprocess
import sys

import pytest

from forge import home
from forge.lessons import log_incident
from forge.lessons.search import hooks

UNSAFE = "config = yaml.load(stream, Loader=yaml.UnsafeLoader)"


@pytest.fixture(autouse=True)
def filled(monkeypatch, tmp_path):
    monkeypatch.setattr(home, "cache", lambda: tmp_path / "cache")
    log_incident(
        "yaml",
        "An uploaded file ran code",
        root_cause="importer.py called yaml.load with UnsafeLoader on users' files.",
        fix="Use yaml.safe_load.",
    )
    log_incident("push", "Commits were lost", prevention="Never run `git push --force` on main.")


def before(tool_input, **more):
    event = {"hook_event_name": "PreToolUse", "tool_input": tool_input}
    return event | {"transcript_path": "t.jsonl"} | more


def patch(*lines):
    text = "\n".join(["*** Update File: other.py", *lines])
    return before({"command": text}, tool_name="apply_patch")


@pytest.mark.parametrize(
    ("event", "id"),
    [
        (before({"file_path": "other.py", "content": UNSAFE}), "yaml"),
        (before({"file_path": "other.py", "old_string": "x", "new_string": UNSAFE}), "yaml"),
        (before({"file_path": "other.py", "edits": [{"new_string": UNSAFE}]}), "yaml"),
        (before({"file_path": "a.py", "content": f"{UNSAFE}\nyaml.safe_load(other)"}), "yaml"),
        (patch(f"+{UNSAFE}"), "yaml"),
        (before({"command": f"cat > other.py <<EOF\n{UNSAFE}\nEOF"}), "yaml"),
        (before({"command": "git push origin main --force"}), "push"),
        (before({"command": "git commit -m x && git push -f"}), "push"),
    ],
)
def test_it_is_held_the_first_time_only(ledger, event, id):
    first, second = (hooks.answer(event, ledger) for _ in range(2))
    assert (first.holds, f"- [{id}]" in first.text, second.holds) == (True, True, False)


@pytest.mark.parametrize(
    "event",
    [
        before({"file_path": "other.py", "content": "yaml.safe_load(stream)"}),
        before({"file_path": "other.py", "content": f"# not {UNSAFE}"}),
        before({"file_path": "notes.md", "content": UNSAFE}),
        before({"file_path": "other.py", "old_string": UNSAFE, "new_string": f"{UNSAFE}\nx = 1"}),
        patch(f"-{UNSAFE}", "+x = 1"),
        before({"command": "git push origin main"}),
        before({"command": "git push --force-with-lease"}),
        before({"command": "grep -rn yaml.load ."}),
    ],
)
def test_what_does_not_do_it_goes_on(ledger, event):
    assert hooks.answer(event, ledger) == hooks.Answer()


def test_nothing_is_held_where_the_second_try_could_not_be_told_from_the_first(ledger):
    home.cache().write_text("not a folder")
    answer = hooks.answer(before({"command": "git push -f"}), ledger)
    assert (answer.holds, "- [push]" in answer.text) == (False, True)


def test_a_free_form_lesson_warns_too(ledger):
    ledger.write_text("# Lessons\n\n- Do not call `pickle.loads` on uploads. Use `json.loads`.\n")
    said = [{"file_path": "a.py", "content": f"{it}.loads(body)"} for it in ("json", "pickle")]
    assert [hooks.answer(before(it), ledger).holds for it in said] == [False, True]


@pytest.mark.parametrize("moment", ["PreToolUse", "BeforeTool"])
def test_the_command_answers_in_each_agents_words(tmp_path, monkeypatch, moment):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    sent = json.dumps(before({"command": "git push -f"}, hook_event_name=moment))
    argv = [sys.executable, "-m", "forge", "lessons", "hook"]
    said = json.loads(subprocess.check_output(argv, input=sent, text=True))
    assert (said.get("decision") or said["hookSpecificOutput"]["permissionDecision"]) == "deny"


@pytest.mark.parametrize(
    ("prevention", "wrong", "right"),
    [
        (
            "Never `yaml.load(f, Loader=yaml.UnsafeLoader)`.",
            "load(x, UnsafeLoader)",
            "load(x, Safe)",
        ),
        ("No `subprocess.run(cmd, shell=True)`.", "sp.run(line, shell=True)", "subprocess.run(x)"),
        ("Do not use `eval` on input.", "eval(text)", "literal_eval(text)"),
        ("Avoid `rm -rf build`.", "rm -rf out", "rm build"),
        (
            "No plain CREATE INDEX. Use CREATE INDEX CONCURRENTLY.",
            "CREATE INDEX a",
            "CREATE INDEX CONCURRENTLY a",
        ),
    ],
)
def test_a_quote_matches_under_other_names(ledger, prevention, wrong, right):
    ledger.unlink()
    log_incident("a", "It broke", prevention=prevention)
    said = [before({"file_path": "x.py", "content": it}) for it in (right, wrong)]
    assert [hooks.answer(it, ledger).holds for it in said] == [False, True]
