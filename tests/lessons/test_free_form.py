"""Lessons that people wrote before they had Forge."""

import pytest

from forge.lessons import get_lesson, list_lessons, log_incident

SOCKET = "Workers shared one socket, since the pool opened before the fork."
CACHE = "The price cache was never cleared."
FILES = {
    "sections": f"# Lessons\n\nWhat we learned.\n\n## Forks\n\n{SOCKET}\n\n## Prices\n\n{CACHE}\n",
    "deep": f"# L\n## 2025\n### Lesson 1: Forks\n- a\n- {SOCKET}\n---\n### Lesson 2: P\n{CACHE}\n",
    "underlined": f"Lessons\n=======\n\nForks\n-----\n{SOCKET}\n\nPrices\n------\n{CACHE}\n",
    "parts": f"## Forks\n### Problem\nIt hung.\n### Fix\n{SOCKET}\n## Prices\n### Fix\n{CACHE}\n",
    "foreign parts": f"## A\n### Ursache\n{SOCKET}\n## B\n### Ursache\n{CACHE}\n",
    "labels": f"## A\n- **Problem:** hung\n- **Fix:** {SOCKET}\n## B\n- Why: x\n- Fix: {CACHE}\n",
    "bullets": "# Lessons\n\n- " + SOCKET.replace(", ", ",\n  ") + f"\n- {CACHE}\n",
    "wrapped": "## 2025-03-01\n1. " + SOCKET.replace(", ", ",\n") + f"\n2. {CACHE}\n",
    "table": f"## Past\n\n| Day | Lesson |\n|---|---|\n| 1 | {SOCKET} |\n| 2 | {CACHE} |\n",
    "paragraphs": f"{SOCKET}\n\n{CACHE}\n",
    "contents": f"---\ntitle: L\n---\n# L\n## Contents\n- [A](#a)\n## A\n{SOCKET}\n## B\n{CACHE}\n",
    "points": f"## Replies went to other users\n- It hung.\n- {SOCKET}\n## P\n{CACHE}\n",
    "questions": f"## F\n### How we found it\nLogs.\n### What we do now\n{SOCKET}\n## P\n{CACHE}\n",
    "heading alone": f"# L\n## {SOCKET}\n## Prices\n{CACHE}\n",
    "only code": f"# L\n## Forks\n```\n{SOCKET}\n```\n## Prices\n{CACHE}\n",
    "links": f"# L\n- [{SOCKET}](https://wiki.example/a)\n- {CACHE}\n",
    "code": f"## Forks\n{SOCKET}\n```sh\n# not a heading\n```\n## Prices\n{CACHE}\n",
}
BARE = "# Lessons\n\n## 2025-03-01T09:00 [fork-race] Workers share a socket\n\nOpen it later.\n"


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("name", FILES)
def test_it_is_listed_found_shown_and_matched(forge, ledger, name, newline):
    content = FILES[name].replace("\n", newline).encode()
    ledger.write_bytes(content)
    assert forge("list").out.count("(free-form)") == 2
    (row,) = forge("search", "sockets", "pool", "--json").json
    id, shown = row["incident_id"], forge("show", row["incident_id"]).out
    assert "before the fork" in shown and CACHE not in shown
    assert "before the fork" in forge("context").out
    cause = "The pool's socket is opened before forking, so each worker shares it."
    assert log_incident("mixed-replies", "Replies mix", root_cause=cause, strict=True).similar == (
        id,
    )
    merged = forge("merge", id, "mixed-replies", "--json").json
    assert (merged["seen_count"], merged["guard_due"]) == (2, True)
    assert len(forge("list", "--json", "--free-form").json) == 2
    assert "before the fork" in forge("context").out
    assert ledger.read_bytes().startswith(content)


def test_an_id_stays_with_its_lesson(forge, ledger):
    def listed(*things):
        ledger.write_text("".join(f"- Always make sure that the {it} is on\n" for it in things))
        return [row["incident_id"] for row in forge("list", "--json", "--free-form").json]

    assert listed("cache", "backup") == listed("VPN", "cache", "backup")[1:]


def test_the_opening_words_are_searched(forge, ledger):
    ledger.write_text(FILES["sections"])
    (row,) = forge("search", "learned", "--json").json
    assert forge("show", row["incident_id"]).out == "What we learned.\n"


def test_two_headings_with_one_id_are_seen_twice(forge, ledger):
    ledger.write_text(BARE + BARE.replace("# Lessons", "").replace("03-01", "04-01"))
    (row,) = forge("list", "--json", "--free-form", "--due").json
    assert (row["seen_count"], row["last_seen"]) == (2, "2025-04-01")


def test_programs_that_list_entries_get_entries(forge, ledger):
    ledger.write_text(FILES["sections"])
    listed = forge("list", "--json")
    assert (listed.json, list_lessons(), "--free-form" in listed.err) == ([], [], True)
    assert SOCKET in get_lesson("forks").free_text


def test_forges_own_opening_words_are_no_lesson(forge):
    forge("init")
    assert (forge("list").out, forge("context").out) == ("", "")


def test_a_heading_without_fields_warns_and_its_repeat_is_the_second(forge, ledger):
    ledger.write_text(BARE)
    checked = forge("check")
    assert checked.code == 0 and "LESSONS.md:3 [fork-race] has an entry's heading" in checked.out
    lesson = log_incident("Fork-Race", "Again", root_cause="The pool.").lesson
    assert (lesson.seen_count, lesson.first_seen, lesson.guard_due) == (2, "2025-03-01", True)
    assert log_incident("fork-race", "Again").seen_count == 3
    assert (
        "no fields" not in forge("check").out and "Open it later" in forge("show", "fork-race").out
    )
    assert ledger.read_text().startswith(BARE)


def test_such_a_heading_after_the_entry_is_counted_once(forge, ledger):
    log_incident("fork-race", "Workers share a socket")
    ledger.write_text(ledger.read_text() + "\n" + BARE)
    for _ in range(2):
        assert forge("update", "fork-race", "--blast", "low", "--json").json["seen_count"] == 2


def test_two_branches_count_it_once(forge, ledger, git):
    ledger.write_text(BARE)
    forge("init")
    git.commit()
    git("branch", "other")
    for branch in ("other", "main"):
        git("checkout", "-q", branch)
        log_incident("fork-race", "Again")
        git.commit(branch)
    git("merge", "other", "-m", "merge")
    assert get_lesson("fork-race").seen_count == 3
