"""Repeats in other words, and the lessons for a file or a failed command."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from forge import home
from forge.lessons import log_incident
from forge.lessons.search import hooks

CAUSE = "QueuePool limit reached, because sessions leaked on every exception."
ERROR = "sqlalchemy.exc.TimeoutError: QueuePool limit of size 5 reached, connection timed out"


@pytest.fixture(autouse=True)
def filled(ledger):
    log_incident("lock", "A column locked orders", root_cause="db/migrations/0042.py", fix="Batch.")
    log_incident("pool", "Connection pool exhausted", root_cause=CAUSE, fix="Close in finally.")
    log_incident("image", "The image was huge", root_cause="`Dockerfile` copied src/main.py.")


def edit(path, **more):
    return {"hook_event_name": "PreToolUse", "tool_input": {"file_path": str(path)}, **more}


def given(event, ledger):
    return [
        line[3:].split("]")[0]
        for line in hooks.answer(event, ledger).text.splitlines()
        if line[0] == "-"
    ]


def test_the_same_cause_under_another_title_is_advice_and_still_logs(forge):
    ran = forge("log", "--strict", "--id", "api-503", "--title", "503s", "--root-cause", CAUSE)
    assert (ran.code, ran.out, "merge pool api-503" in ran.err) == (0, "api-503\n", True)


def test_a_repeat_in_a_script_without_spaces():
    log_incident("a", "数据库连接池耗尽", root_cause="异常时没有关闭会话")
    assert log_incident("b", "连接池又耗尽了", root_cause="会话没有关闭").similar == ("a",)


@pytest.mark.parametrize("words", ['"', "a AND", "NEAR(x", "title:x", "*", "-x", "x^", "İ", "ß"])
def test_words_are_never_query_syntax(forge, words):
    assert forge("search", "--", words).code == forge("context", "--path", words).code == 0
    assert forge("log", "--id", "x", "--title", words).code == 0


def test_search_takes_other_forms_and_names_the_closest(forge):
    assert "pool" in forge("search", "leaking", "session").out
    missed = forge("search", "leaking", "kafka")
    assert (missed.out, "pool  Connection pool" in missed.err) == ("", True)


@pytest.mark.parametrize(
    ("path", "found"),
    [
        ("db/migrations/0043.py", ["lock"]),
        ("api/db/migrations/0043.py", ["lock"]),
        ("src/pool.py", ["pool"]),
        ("Dockerfile", ["image"]),
        ("src/main.py", ["image"]),
        ("src/other.py", []),
        ("db/seed.py", []),
        ("../db/migrations/0043.py", []),
    ],
)
def test_an_edit_gets_the_lessons_about_its_file(project, ledger, path, found):
    assert given(edit(project / path), ledger) == found


def test_the_start_names_all_of_40_and_a_path_comes_first_with_its_fix(forge):
    for n in range(37):
        log_incident(
            f"other-{n}", f"Another failure of the shop {n}", root_cause=CAUSE * 3, new=True
        )
    assert forge("context").out.count("\n- [") == 40
    first = forge("context", "--path", "db/migrations/0043.py").out.splitlines()[1:4]
    assert first[0].startswith("- [lock]") and first[2] == "  Fix: Batch."


@pytest.mark.parametrize(
    ("event", "found"),
    [
        ({"hook_event_name": "PostToolUseFailure", "error": ERROR}, ["pool"]),
        ({"hook_event_name": "PostToolUseFailure", "error": ERROR, "is_interrupt": True}, []),
        ({"hook_event_name": "PostToolUseFailure", "error": "sh: pytset: not found"}, []),
        ({"tool_response": ERROR}, ["pool"]),
        ({"tool_response": "QueuePool limit reached: ok\n3 passed, 0 failed"}, []),
        ({"tool_response": {"llmContent": f"{ERROR}\nExit Code: 1"}}, ["pool"]),
        ({"tool_response": {"llmContent": ERROR}}, []),
    ],
)
def test_only_a_failed_command_gets_lessons(ledger, event, found):
    assert given(event | {"tool_input": {"command": "pytest"}}, ledger) == found


def test_two_telling_words_are_enough_for_a_short_lesson(ledger):
    log_incident("tls-expired", "TLS certificate expired")
    error = "curl: (60) SSL certificate problem: certificate has expired"
    assert given({"hook_event_name": "PostToolUseFailure", "error": error}, ledger) == [
        "tls-expired"
    ]


@pytest.fixture
def transcript(tmp_path, monkeypatch):
    """Not yet written, as agents write it late."""
    monkeypatch.setattr(home, "cache", lambda: tmp_path / "cache")
    return tmp_path / "transcript.jsonl"


def test_what_the_agent_has_just_been_given_is_not_given_again(transcript, ledger):
    event = edit("Dockerfile", transcript_path=str(transcript))
    assert [given(event, ledger), given(event, ledger)] == [["image"], []]
    transcript.write_text(" " * (hooks.RECENT_BYTES - 1))
    assert given(event, ledger) == []
    transcript.write_text(" " * hooks.RECENT_BYTES)
    assert [given(event, ledger), given(event, ledger)] == [["image"], []]
    transcript.write_text("begun again")
    assert given(event, ledger) == ["image"]


def test_of_hooks_that_run_at_once_one_gives_the_lessons(transcript, ledger):
    event = edit("Dockerfile", transcript_path=str(transcript))
    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(given, [event] * 4, [ledger] * 4)) == [[], [], [], ["image"]]


@pytest.mark.parametrize("other", [{"agent_id": "a1"}, {"transcript_path": "other.jsonl"}])
def test_another_agent_gets_the_lessons_too(transcript, ledger, other):
    event = edit("Dockerfile", transcript_path=str(transcript))
    assert given(event | other, ledger) == given(event, ledger) == ["image"]


def test_lessons_are_given_where_the_note_is_damaged(transcript, ledger):
    event = edit("Dockerfile", transcript_path=str(transcript))
    given(event, ledger)
    [note] = home.cache().glob("lessons-given/[!.]*")
    note.write_text("{")
    assert given(event, ledger) == ["image"]


def test_lessons_are_given_where_no_note_can_be_kept(transcript, ledger):
    home.cache().write_text("not a folder")
    assert given(edit("Dockerfile", transcript_path=str(transcript)), ledger) == ["image"]


@pytest.mark.parametrize("event", [b"", b"[]", b"\xff", b'{"tool_input": 3}', None])
def test_the_command_never_blocks_a_tool(event):
    sent = json.dumps(edit("Dockerfile")).encode() if event is None else event
    done = subprocess.run(
        [sys.executable, "-m", "forge", "lessons", "hook"], input=sent, capture_output=True
    )
    assert (done.returncode, b"additionalContext" in done.stdout) == (0, event is None)


def test_init_adds_the_new_hooks_beside_the_one_of_the_first_release(forge, project):
    path = project / ".claude" / "settings.json"
    path.parent.mkdir()
    old = [{"hooks": [{"type": "command", "command": "forge lessons context || true"}]}]
    path.write_text(json.dumps({"hooks": {"SessionStart": old}}))
    forge("init", "--hooks", "claude-code")
    events = json.loads(path.read_text())["hooks"]
    assert events.pop("SessionStart") == old and list(events) == [
        "PreToolUse",
        "PostToolUseFailure",
    ]
