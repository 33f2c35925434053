"""Nothing is lost: free text, hand edits, users' text, parallel writers and kills."""

import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from forge.errors import BadInput
from forge.lessons import get_lesson, list_lessons, log_incident, update_lesson
from forge.lessons.ledger.text import clean, is_blank, one_line
from tests.lessons.sample import ENTRY, LEDGER

FREE_TEXT = [
    "# Notes\n\nNo final newline",
    "教訓：バックアップを取る。\n\nدرس: لا تنشر يوم الجمعة\u2028\x0c\n",  # noqa: RUF001
    f"```markdown\n{ENTRY}```\n",
    f"~~~~\n~~~\n{ENTRY}~~~~\n",
    f"<!--\n{ENTRY}-->\n",
    f"Copy this: <!-- template\n{ENTRY}-->\n",
    f"<pre>\n{ENTRY}</pre>\n",
    "- ```\n  code in a list\n  ```\n",
    "Start a comment with <!-- or `<!--`, and code with ```.\n",
    "## 2024-01-05 [an-old-note] An old note\n\n- **guard:** be careful\n",
    "## 2024-01-05T10:00 [old] Prose only\n\nWe lost a day.\n\n### Root cause\n\nUs.\n",
    "## YYYY-MM-DDTHH:MM [id] Template\n\n- **incident_id:** id\n- **seen_count:** 1\n",
    "```\n<!-- forge-lessons-version: 7 -->\n```\n\nOr `<!-- forge-lessons-version: 8 -->`.\n",
    "Conflicts\n=======\n\n```\n<<<<<<< HEAD\n=======\n>>>>>>> theirs\n```\n",
]
UNCLOSED = ["```sh\nmake", "<!-- to do\n", "<pre>\n"]
STRUCTURE = [
    *(
        "\n",
        "\n\n",
        "\r\n",
        "\r",
        "\u2028",
        " ",
        "    ",
        "\t",
        "\\",
        "\x00",
        "\x1b",
        "\xa0",
        "é",
        "x",
    ),
    *("`", "```", "~~~", "<!--", "-->", "<pre>", "</pre>", "#", "## ", "### Fix", "### Recurrence"),
    *("- ", "1. ", "---", "===", "<<<<<<< HEAD", ">>>>>>> b", "- **seen_count:** 99", "**", "]"),
    *("- 2026-01-01T00:00 (occurrence k)", "<!-- forge-lessons-version: 9 -->", ENTRY),
]
texts = (
    st.lists(st.sampled_from(STRUCTURE) | st.text(max_size=3), max_size=8)
    .map("".join)
    .filter(lambda text: not is_blank(clean(text, "")))
)
seeded = settings(
    max_examples=150,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)


@seeded
@given(title=texts, cause=texts, fix=texts, doctrine=texts, key=texts, crlf=st.booleans())
def test_any_text_comes_back_and_forges_nothing(ledger, title, cause, fix, doctrine, key, crlf):
    ledger.write_bytes(b"# Ours\r\n" if crlf else b"# Ours\n")
    log_incident("a", title, root_cause=cause, doctrine=doctrine, occurrence=key)
    log_incident("b", "Next")
    log_incident("a", cause, root_cause=fix, fix=title)
    log_incident("a", title, occurrence=key)
    update_lesson("a", fix=fix)
    a, b = list_lessons()
    assert (a.root_cause, a.fix) == (clean(cause, ""), clean(fix, ""))
    assert (a.title, a.doctrine) == (one_line(clean(title, "")), one_line(clean(doctrine, "")))
    assert (a.seen_count, len(a.recurrences), b.id, b.seen_count) == (2, 1, "b", 1)
    assert ledger.read_text(encoding="utf-8").count("\n- **seen_count:**") == 2
    # An independent parser must see the same structure.
    tokens = MarkdownIt().parse(ledger.read_text(encoding="utf-8"))
    headings = [t.tag for t in tokens if t.type == "heading_open" and t.level == 0]
    assert headings == ["h1", *["h2", "h3", "h3", "h3", "h3"] * 2]


@seeded
@given(
    before=st.lists(st.sampled_from(FREE_TEXT), max_size=4).map("\n".join),
    unclosed=st.sampled_from(["", *UNCLOSED]),
    after=st.sampled_from(FREE_TEXT),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    bom=st.sampled_from(["", "\ufeff"]),
)
def test_free_text_is_no_entry_and_is_never_changed(ledger, before, unclosed, after, newline, bom):
    head = (bom + f"{before}\n{unclosed}".replace("\n", newline)).encode()
    tail = f"\n# Appendix\n\n{after}".replace("\n", newline).encode()
    ledger.write_bytes(head)
    assert list_lessons() == []
    log_incident("worker-fork-race", "A")
    ledger.write_bytes(ledger.read_bytes() + tail)
    log_incident("worker-fork-race", "A", fix="two\nlines")
    content = ledger.read_bytes()
    assert content.startswith(head)
    assert content.endswith(tail)
    assert [lesson.seen_count for lesson in list_lessons()] == [2]
    assert not set(content.decode().replace(newline, "")) & {"\r", "\n"}


HAND_EDITED = """\
##  2026-04-27 14:05 [Fork-Race]  Race
Reported by the night shift.
* Guard Status: Proposed (see the plan)
* **Seen_Count**: 2 <!-- maybe more -->
+ __INCIDENT_ID:__ `Fork-Race`
  - guard: this nested line is a note
* **guard:** `tests/test_fork.py` (draft)
* **owner:** platform
* **last\\_seen:** 2026/4/30
* **Blast radius:** HIGH [security]

### ROOT CAUSE:
The pool.

A note under the cause.
```
## 2026-01-01T00:00 [in-code] x
```
### Links
https://example.invalid/1
### recurrence
* 2026-04-30 on staging,
  twice over

A last note"""


def test_a_hand_edited_entry_reads_and_its_notes_survive(ledger):
    ledger.write_text(HAND_EDITED)
    lesson = get_lesson("fork-race")
    assert (lesson.seen_count, lesson.guard_status) == (2, "proposed")
    assert (lesson.guard, lesson.blast_radius) == ("tests/test_fork.py", "high [security]")
    assert (lesson.first_seen, lesson.last_seen) == ("2026-04-27", "2026-04-30")
    log_incident("fork-race", "Race", date="2026-05-02T08:00", occurrence="k", fix="Mended.")
    (ledger.parent / "tests").mkdir()
    (ledger.parent / "tests/test_fork.py").write_text("assert True")
    update_lesson("fork-race", root_cause="The fork.", guard_status="shipped", date="2026-05-03")
    assert ledger.read_text() == (
        HAND_EDITED.replace(": 2 <!--", ": 3 <!--")
        .replace("2026/4/30", "2026-05-02")
        .replace("Proposed", "shipped")
        .replace("The pool.", "The fork.")
        .replace("[security]\n", "[security]\n* **first_seen:** 2026-04-27\n@\n")
        .replace("@", "* **guard_shipped:** 2026-05-03")
        .replace("### recurrence", "\n### Fix\n\nMended.\n\n### recurrence")
        .replace("twice over\n", "twice over\n* 2026-05-02T08:00 (occurrence k)\n")
    )


@pytest.mark.parametrize("rule", ["---", "***", "_____"])
def test_a_footer_under_a_rule_holds_no_occurrences(ledger, rule):
    footer = f"{rule}\n\nHistory:\n- 2020-01-01 We began.\n"
    ledger.write_text(ENTRY + footer)
    assert len(log_incident("worker-fork-race", "A").lesson.recurrences) == 2
    assert ledger.read_text().endswith(f"\n\n{footer}")


def test_a_no_break_space_hides_nothing(ledger):
    # lesson: no-break-space
    ledger.write_text(ENTRY.replace(" ", "\xa0"))
    assert not log_incident("worker-fork-race", "A", occurrence="ci-4411").counted
    update_lesson("worker-fork-race", fix="one\n\xa0two")
    lesson = update_lesson("worker-fork-race", fix="three")
    assert (lesson.fix, lesson.seen_count, lesson.guard_status) == ("three", 2, "proposed")


def test_a_merge_that_would_hide_an_entry_writes_nothing(forge, ledger):
    for id, note in {"a": "Type <!-- to begin.\n", "b": "", "c": "", "d": "Then -->\n"}.items():
        log_incident(id, "T")
        ledger.write_text(ledger.read_text() + ("<!-- x -->\n" if id == "c" else note))
    before = ledger.read_text()
    refused = forge("merge", "d", "c")
    assert (refused.code, ledger.read_text()) == (2, before)
    assert "would hide an entry" in refused.err


def test_an_unreadable_count_is_rebuilt_from_the_bullets_and_kept(ledger):
    ledger.write_text(ENTRY.replace("seen_count:** 2", "seen_count:** lots"))
    assert log_incident("worker-fork-race", "A").seen_count == 3
    assert "seen_count:** 3 (was: lots)" in ledger.read_text()


def test_an_open_fence_in_the_last_entry_hides_no_later_write(ledger):
    ledger.write_text(ENTRY.replace("### Recurrence\n", "```\n### Recurrence\n"))
    log_incident("worker-fork-race", "A", occurrence="k")
    log_incident("b", "B")
    assert not log_incident("worker-fork-race", "A", occurrence="k").counted
    assert [lesson.seen_count for lesson in list_lessons()] == [3, 1]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"a\r\n<<<<<<< HEAD\r\nb\r\n=======\r\n>>>>>>> x\r\n", "line 2: a merge conflict"),
        (b"a\n\n>>>>>>> left-over\n", "line 3: a merge conflict"),
        (b"\xef\xbb\xbfa\nb\ncaf\xe9\n", "line 3: not UTF-8"),
        ("# L\n".encode("utf-16-le"), "line 1: a NUL"),
        (f"a\n```\n{ENTRY}".encode(), "line 2: this block is never closed"),
        (LEDGER.replace("version: 1", "version: 2").encode(), "line 3: ledger version 2"),
    ],
)
def test_a_broken_ledger_is_refused_by_line_and_left_alone(forge, ledger, content, cause):
    ledger.write_bytes(content)
    with pytest.raises(BadInput, match=cause):
        log_incident("a", "A")
    checked = forge("check")
    assert (checked.code, cause in checked.out, ledger.read_bytes()) == (1, True, content)


def test_a_terminal_that_lacks_a_letter_still_gets_the_list(monkeypatch):
    log_incident("a", "café")
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    listed = subprocess.check_output([sys.executable, "-m", "forge", "lessons", "list"])
    assert rb"caf\xe9" in listed


def test_a_write_keeps_the_mode_and_the_link_and_leaves_nothing_behind(project, ledger):
    real = project / "real.md"
    real.write_text(LEDGER)
    real.chmod(0o640)
    ledger.symlink_to("real.md")
    log_incident("a", "A")
    assert ledger.is_symlink()
    assert (len(list_lessons(file=real)), real.stat().st_mode & 0o777) == (3, 0o640)
    assert sorted(project.iterdir()) == [ledger, real]


def test_fifty_processes_lose_no_count(ledger):
    # Forked after the imports, they reach the lock together, which separate starts would not.
    script = """
import os
from forge.lessons import log_incident
for n in range(50):
    if not os.fork():
        log_incident("shared", "T")
        log_incident(f"own-{n}", "T", new=True)
        os._exit(0)
assert not any(os.wait()[1] for _ in range(50))
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    shared = get_lesson("shared")
    assert (shared.seen_count, len(shared.recurrences), len(list_lessons())) == (50, 49, 51)


@pytest.mark.parametrize(("moment", "count"), [("fsync", 2), ("close", 3)])
def test_a_kill_leaves_the_old_file_or_the_new_and_no_lock(ledger, moment, count):
    ledger.write_text(LEDGER)
    script = f"""
import os
from forge.lessons import log_incident
os.{moment} = lambda _: os.kill(os.getpid(), 9)
log_incident("worker-fork-race", "T")
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -9
    assert log_incident("worker-fork-race", "T").seen_count == count + 1


@pytest.mark.parametrize("words", [["forge_incident_log"], ["forge", "lessons", "log"]])
def test_the_installed_commands_log_without_loading_typer(ledger, words):
    # lesson: log-loads-typer
    script = Path(sys.executable).with_name(words[0])
    command = [sys.executable, "-X", "importtime", script, *words[1:], "--id", "a", "--title", "A"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert (done.stdout, get_lesson("a").title) == ("a\n", "A")
    assert "forge.lessons" in loaded
    assert not loaded & {"typer", "pydantic", "filelock", "apprise"}
