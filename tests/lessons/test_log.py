# lesson: secret-in-the-ledger

from datetime import datetime, timedelta, timezone

import pytest

from forge.errors import BadInput
from forge.lessons import get_lesson, list_lessons, log_incident, update_lesson
from forge.lessons.ledger.fields import REQUIRED
from tests.lessons.sample import LEDGER
from tests.made_up import KEYS, chars


def test_the_stored_sample_opens(ledger):
    ledger.write_text(LEDGER)
    race, export = list_lessons()
    assert (race.seen_count, race.guard_due, race.guard_target) == (2, True, "2026-05-10")
    assert [(seen.key, seen.note) for seen in race.recurrences] == [
        ("ci-4411", "In the nightly build.")
    ]
    assert export == get_lesson("short-export")
    assert export.root_cause.endswith("flushed:\n\n## 3 rows missing")
    assert (export.guard_due, export.guard_settled) == (False, "2026-05-03T10:00")


def test_the_first_is_only_logged_and_the_second_needs_a_guard(forge, ledger):
    first = forge("log", "--id", "fork-race", "--title", "Race", "--date", "2026-04-27T14:05")
    assert (first.code, first.out) == (0, "fork-race\n")
    assert "No guard" in first.err
    assert "## 2026-04-27T14:05 [fork-race] Race\n\n- **doctrine:** tbd\n" in ledger.read_text()
    second = forge("log", "--id", "Fork-Race", "--title", "Race", "--date", "2026-04-30")
    assert second.out == "fork-race\n"
    assert "A guard is due" in second.err
    (row,) = forge("list", "--json").json
    assert set(row) == {*REQUIRED, "title"}
    assert (row["seen_count"], row["first_seen"], row["last_seen"]) == (
        2,
        "2026-04-27",
        "2026-04-30",
    )
    assert "## 2026-04-27T14:05 [fork-race]" in ledger.read_text()


@pytest.mark.parametrize("blast", ["high (security)", "HIGH [data loss]", "high:security", "high"])
def test_a_high_blast_radius_needs_a_guard_at_once(blast):
    assert log_incident("leak", "Leak", blast=blast).guard_due


@pytest.mark.parametrize("status", [None, "tbd", "none", "proposed", "overdue"])
def test_only_shipped_and_not_needed_settle_a_lesson(status, guard):
    assert log_incident("a", "A", blast="high (security)", guard_status=status).guard_due
    assert not update_lesson("a", guard_status="Not needed").guard_due
    assert not update_lesson("a", guard="t.py", guard_status="shipped").guard_due
    assert get_lesson("a").seen_count == 1


def test_a_repeat_blanks_nothing_and_keeps_both_accounts(ledger):
    log_incident("a", "One", root_cause="old cause", prevention="old plan", guard="t.py", fix="f")
    again = log_incident(
        "a", "Two", root_cause="new cause", prevention="new plan", guard="none", fix="", blast="low"
    ).lesson
    assert (again.title, again.root_cause, again.fix) == ("One", "old cause", "f")
    assert (again.prevention, again.guard, again.blast_radius) == ("new plan", "t.py", "low")
    assert all(words in again.recurrences[0].note for words in ("Two", "new cause", "old plan"))


def test_a_retry_counts_once(ledger):
    keys = ["run 1", "run 1", "run (2)", "run (2)", "run 1", "run%201", "run"]
    results = [log_incident("a", "A", occurrence=key) for key in keys]
    assert [result.seen_count for result in results] == [1, 1, 2, 2, 2, 3, 4]
    assert [result.counted for result in results[:2]] == [True, False]


def test_a_late_report_moves_first_seen_and_never_last_seen():
    log_incident("a", "A", date="2026-05-10T10:00")
    lesson = log_incident("a", "A", date="2026/5/1").lesson
    assert (lesson.first_seen, lesson.last_seen) == ("2026-05-01", "2026-05-10")
    assert lesson.logged == "2026-05-10T10:00"


def test_times_are_kept_in_utc():
    tokyo = datetime(2026, 5, 1, 3, 0, tzinfo=timezone(timedelta(hours=9)))
    assert log_incident("a", "A", date=tokyo).lesson.logged == "2026-04-30T18:00"


@pytest.mark.parametrize("status", ["shipped", "not-needed"])
def test_an_occurrence_after_the_guard_makes_it_due_again(forge, status, guard):
    log_incident("a", "A", date="2026-05-01")
    update_lesson("a", guard="t.py", guard_status=status, date="2026-05-05", proof="shown")
    assert not log_incident("a", "A", date="2026-05-04").guard_due
    again = forge("log", "--id", "a", "--title", "A", "--date", "2026-05-06")
    assert "the guard did not hold" in again.err
    lesson = get_lesson("a")
    assert (lesson.guard_due, lesson.guard_status, lesson.guard_proved) == (True, "proposed", None)
    assert "did not hold" in lesson.recurrences[-1].note
    assert not update_lesson("a", guard_status=status).guard_due


def test_within_one_minute_the_order_of_the_calls_decides():
    log_incident("a", "A")
    flags = {"guard": "t.py", "guard_status": "shipped"}
    assert not log_incident("a", "A", **flags).guard_due
    assert log_incident("a", "A", **flags).guard_due
    assert not log_incident("a", "A", guard="better.py", guard_status="shipped").guard_due


@pytest.mark.parametrize("status", ["shipped", "not-needed"])
def test_a_script_that_repeats_its_flags_never_settles_a_failed_guard(status, guard):
    # lesson: repeat-reships-failed-guard
    flags = {"guard": "t.py", "guard_status": status}
    assert [log_incident("a", "A", **flags).guard_due for _ in range(4)] == [False, *[True] * 3]
    assert not update_lesson("a", **flags).guard_due


@pytest.mark.parametrize("milder", ["low", "high"])
def test_a_repeat_keeps_the_worst_blast_radius_and_notes_what_it_replaces(milder):
    log_incident("a", "A", blast="high (security)", doctrine="4.1", guard="old.py")
    lesson = log_incident("a", "A", blast=milder, doctrine="4.2", guard="new.py").lesson
    assert (lesson.blast_radius, lesson.doctrine) == ("high (security)", "4.2")
    assert all(words in lesson.recurrences[0].note for words in (milder, "4.1", "old.py"))
    assert update_lesson("a", blast="low").blast_radius == "low"


def test_a_date_in_the_future_is_pointed_out(forge):
    assert "future" not in forge("log", "--id", "a", "--title", "A").err
    assert "future" in forge("log", "--id", "a", "--title", "A", "--date", "2926-04-27").err


def test_a_flag_with_no_value_does_not_swallow_a_switch(forge, ledger):
    assert forge("log", "--id", "a", "--title", "A", "--fix", "--strict").code == 2
    assert not ledger.exists()


def test_a_guard_marked_shipped_by_hand_can_fail_too(ledger):
    ledger.write_text(
        LEDGER.replace("proposed", "shipped").replace("guard:** none", "guard:** t.py")
    )
    assert not log_incident("worker-fork-race", "A", date="2026-04-28").guard_due
    assert log_incident("worker-fork-race", "A").guard_due


@pytest.mark.parametrize(
    "plan", [{"target_date": "2026-05-10"}, {"prevention": "A lint rule; target date: 2026-05-10."}]
)
def test_a_target_that_has_passed_shows_as_overdue(forge, plan):
    lesson = log_incident("a", "A", guard_status="proposed", date="2026-05-01", **plan).lesson
    assert lesson.status_on(datetime(2026, 5, 10).date()) == "proposed"
    assert lesson.status_on(datetime(2026, 5, 11).date()) == "overdue"
    update_lesson("a", target_date="2001-01-01")
    assert forge("list", "--json").json[0]["guard_status"] == "overdue"
    assert "guard_status:** overdue" in forge("show", "a").out


@pytest.mark.parametrize(
    ("id", "title"),
    [
        ("fork-race-in-workers", "x"),
        ("worker-frok-race", "x"),
        ("worker_fork_race", "x"),
        ("worker-fork-race-condition", "x"),
        ("pool-bug", "Workers share a socket after the fork"),
    ],
)
def test_strict_refuses_a_near_duplicate_unless_it_is_new(forge, ledger, id, title):
    ledger.write_text(LEDGER)
    refused = forge("log", "--strict", "--id", id, "--title", title)
    assert (refused.code, refused.out, ledger.read_text()) == (2, "", LEDGER)
    assert "worker-fork-race" in refused.err
    assert forge("log", "--strict", "--new", "--id", id, "--title", title).out == f"{id}\n"


def test_a_near_duplicate_is_suggested_and_a_distant_id_is_not(forge, ledger):
    ledger.write_text(LEDGER)
    assert "merge worker-fork-race fork-race" in forge("log", "--id=fork-race", "--title=x").err
    assert log_incident("worker-oom", "A worker runs out of memory", strict=True).similar == ()


def test_a_value_may_look_like_a_flag(forge):
    assert forge("log", "--id", "a", "--title", "-1", "--fix", "--no-cache").code == 0
    assert forge("update", "--id", "a", "--root-cause", "-h").code == 0
    lesson = get_lesson("a")
    assert (lesson.title, lesson.fix, lesson.root_cause) == ("-1", "--no-cache", "-h")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ({"id": "a] b"}, "cannot be an id"),
        ({"title": " \n"}, "--title is empty"),
        ({"blast": "huge"}, "--blast"),
        ({"guard_status": "done"}, "--guard-status"),
        ({"date": "04/05/2026"}, "not a date"),
        ({"date": "2026-02-30"}, "not a date"),
        ({"fix": "\udcff"}, "not UTF-8"),
        ({"fix": "x" * 100_001}, "over 100,000"),
    ],
)
def test_bad_values_are_named_and_nothing_is_written(ledger, flags, cause):
    with pytest.raises(BadInput, match=cause):
        log_incident(**{"id": "a", "title": "A"} | flags)
    assert not ledger.exists()


def test_an_unknown_id_is_refused_with_a_suggestion(forge, ledger):
    ledger.write_text(LEDGER)
    refused = forge("update", "worker-fork-rase", "--fix", "x")
    assert refused.code == 2
    assert "Did you mean worker-fork-race?" in refused.err


@pytest.mark.parametrize(
    "flag",
    ["title", "doctrine", "eval-check", "root-cause", "fix", "prevention", "guard", "occurrence"],
)
def test_no_secret_reaches_the_ledger(forge, ledger, monkeypatch, flag):
    own, other, password = "own-" + "model-key", "of-my-" + "shell", chars(9)
    monkeypatch.setenv("FORGE_MODEL_KEY", own)
    monkeypatch.setenv("DEPLOY_TOKEN", other)
    monkeypatch.setenv("GIT_AUTHOR_NAME", "sk-fading-circle")
    text = f"sk-fading-circle {own} {other} {KEYS['github']} postgres://app:{password}@host"
    said = [forge("log", "--id", "a", "--title", "A", f"--{flag}", text * n) for n in (1, 2)]
    if flag != "occurrence":
        said.append(forge("update", "a", f"--{flag}", f"again {text}", "--json"))
        assert "sk-fading-circle [secret] [secret] [secret] postgres" in ledger.read_text()
    assert {it.code for it in said} == {0}
    assert get_lesson("a").seen_count == 2
    written = ledger.read_text() + "".join(it.out + it.err for it in said)
    assert not [it for it in (own, other, KEYS["github"], password) if it in written]


def test_a_secret_is_no_id(ledger):
    with pytest.raises(BadInput, match="--id holds a secret"):
        log_incident(KEYS["openai"], "T")
    assert not ledger.exists()
